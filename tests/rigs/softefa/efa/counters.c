#include "counters.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "fabric.h"
#include "settings.h"
#include "softefa.h"

static int64_t counter_by_name(const struct counters *counters, const char *wanted)
{
#define X(name)                     \
	if (!strcmp(wanted, #name)) \
		return counters->name;
	FOR_EACH_COUNTER(X)
#undef X
	return -1;
}

int64_t softefa_counter(int nic, const char *name)
{
	static const struct counters zeros;
	int64_t sum = counter_by_name(&zeros, name);

	if (sum < 0)
		return sum;
	fabric_enter();
	for (int i = 0; i < MAX_NICS; i++)
		if (nic == SOFTEFA_ALL_NICS || nic == i)
			sum += counter_by_name(&fabric->nics[own_host][i].count, name);
	fabric_unlock();
	return sum;
}

void counters_print(FILE *out)
{
	static const struct counters zeros;

	for (int host = 0; host < MAX_HOSTS; host++) {
		for (int i = 0; i < fabric->nic_count[host]; i++) {
			const struct counters *counters = &fabric->nics[host][i].count;

			if (!memcmp(counters, &zeros, sizeof(zeros)))
				continue;
			fprintf(out, "host=%d nic=%d", host, i);
#define X(name) fprintf(out, " " #name "=%" PRId64, counters->name);
			FOR_EACH_COUNTER(X)
#undef X
			fputc('\n', out);
		}
	}
}

void misuse(struct nic *nic, const char *what)
{
	if (nic->count.misuses++ < 10)
		fprintf(stderr, "softefa: host %d nic %d: %s\n", nic_host(nic), nic_index(nic),
			what);
	if (settings()->abort_on_misuse)
		abort();
}
