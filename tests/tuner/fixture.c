#include "tuner/fixture.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/bounds.h"
#include "tuner/plan.h"
#include "unit/unit.h"

struct settings fixture_settings(const char *file)
{
	return (struct settings){ .tuner = 1, .tuner_file = file, .max_rails = MAX_RAILS };
}

enum status fixture_load_bytes(const char *instance_name, const char *bytes, size_t length)
{
	char path[] = "/tmp/weft-XXXXXX-site.tuner";
	int fd = mkstemps(path, strlen("-site.tuner"));
	struct settings settings = fixture_settings(path);

	EXPECT(write(fd, bytes, length) == (ssize_t)length);
	close(fd);

	enum status status = tuning_load(&settings, instance_name, true);

	unlink(path);
	return status;
}

enum status fixture_load(const char *instance_name, const char *text)
{
	return fixture_load_bytes(instance_name, text, strlen(text));
}

uint32_t fixture_answer(struct question question, size_t nodes, size_t ranks, uint64_t bytes)
{
	struct plan *plan;

	EXPECT(plan_make(tuning_tables(), ranks, nodes, 0, &plan) == STATUS_OK);

	uint32_t answer = plan_answer(plan, question, bytes);

	free(plan);
	return answer;
}

uint32_t fixture_method(enum collective collective, size_t nodes, size_t ranks, uint64_t bytes)
{
	return fixture_answer((struct question){ TOPIC_METHOD, collective, 0 }, nodes, ranks,
			      bytes);
}
