#include "base/echo.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/text.h"

enum { RECORDS = 64 };

/* A record that has expired is as good as none. */
struct record {
	uint32_t key;
	uint64_t expiry;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct record texts[RECORDS], places[RECORDS];

/* A new key takes the record that expires first. */
static struct record *record_of(struct record *records, uint32_t key)
{
	struct record *oldest = records;

	for (struct record *record = records; record < records + RECORDS; record++) {
		if (record->key == key)
			return record;
		if (record->expiry < oldest->expiry)
			oldest = record;
	}
	*oldest = (struct record){ .key = key };
	return oldest;
}

/* A leaky bucket: each line puts the expiry off by one interval. */
static bool has_room(const struct record *place, uint64_t now)
{
	return place->expiry <= now + (ECHO_BURST - 1) * ECHO_INTERVAL;
}

void echo_line(const char *text, const char *more)
{
	char line[2 * LOG_MAX_TEXT];
	int saved_errno = errno;
	int length = snprintf(line, sizeof(line), "NET/weft: %.*s%.400s [%s:%d]\n", LOG_MAX_TEXT,
			      text, more, text_of_host().text, (int)getpid());

	/* One write, so that the lines of a host's ranks do not mix. */
	(void)!TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, (size_t)length));
	errno = saved_errno;
}

void echo_warning(const char *file, int line, const char *text, uint64_t now)
{
	pthread_mutex_lock(&lock);

	struct record *same = record_of(texts, hash_bytes(text, strlen(text)));
	struct record *place = record_of(places, hash_bytes(file, strlen(file)) + (uint32_t)line);
	bool is_repeat = now < same->expiry, is_shown = !is_repeat && has_room(place, now);

	if (is_repeat || is_shown)
		same->expiry = now + ECHO_MEMORY;
	if (is_shown)
		place->expiry = MAX(place->expiry, now) + ECHO_INTERVAL;

	bool is_last = !has_room(place, now);

	pthread_mutex_unlock(&lock);
	if (is_shown)
		echo_line(text, is_last ? " (NCCL_DEBUG=WARN shows all of this kind.)" : "");
}
