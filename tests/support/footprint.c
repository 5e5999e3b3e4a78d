#include "support/footprint.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "support/resources.h"

static int64_t status_bytes(const char *field)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	CHECK(status);
	do
		CHECK(fgets(line, sizeof(line), status));
	while (strncmp(line, field, strlen(field)) != 0);
	fclose(status);
	return strtoll(line + strlen(field), NULL, 10) * (int64_t)KIB;
}

struct footprint footprint_now(void)
{
	struct footprint footprint = { .heap = resources_heap_bytes() };

	malloc_trim(0); /* How much free memory glibc keeps varies widely. */

	struct mallinfo2 glibc = mallinfo2();
	if (glibc.arena) {
		footprint.mapped = status_bytes("VmData:") - (int64_t)(glibc.arena + glibc.hblkhd);
		footprint.resident = status_bytes("RssAnon:");
	}
	return footprint;
}
