#include "cli/tune/run.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/complain.h"
#include "tuner/table_text.h"

struct run *runs_add(struct runs *runs, const char *file)
{
	struct run *run = must(malloc(sizeof(*run)));

	*run = (struct run){ .file = must(strdup(file)),
			     .collective = UNKNOWN_COLLECTIVE,
			     .candidate = UNKNOWN_METHOD };
	runs->items = must(reallocarray(runs->items, runs->count + 1, sizeof(struct run *)));
	runs->items[runs->count++] = run;
	return run;
}

void runs_free(struct runs *runs)
{
	for (size_t i = 0; i < runs->count; i++) {
		free(runs->items[i]->file);
		free(runs->items[i]->timings);
		free(runs->items[i]->choices);
		free(runs->items[i]);
	}
	free(runs->items);
}

static struct timing *find_timing(const struct run *run, uint64_t bytes)
{
	for (size_t i = 0; i < run->timing_count; i++)
		if (run->timings[i].bytes == bytes)
			return &run->timings[i];
	return NULL;
}

void run_add_time(struct run *run, uint64_t bytes, double us)
{
	struct timing *timing = find_timing(run, bytes);

	if (timing) {
		timing->total_us += us;
		timing->count++;
	} else if (run->timing_count < MAX_SIZES) {
		run->timings =
			must(reallocarray(run->timings, run->timing_count + 1, sizeof(*timing)));
		run->timings[run->timing_count++] = (struct timing){ bytes, us, 1 };
	}
}

double run_time(const struct run *run, uint64_t bytes)
{
	const struct timing *timing = find_timing(run, bytes);

	return timing ? timing->total_us / timing->count : 0;
}

void run_add_choice(struct run *run, struct choice choice)
{
	for (size_t i = 0; i < run->choice_count; i++)
		if (run->choices[i].bytes == choice.bytes) {
			if (run->choices[i].method != choice.method)
				run->choices[i].method = UNKNOWN_METHOD;
			return;
		}
	if (run->choice_count == MAX_SIZES)
		return;
	run->choices = must(reallocarray(run->choices, run->choice_count + 1, sizeof(choice)));
	run->choices[run->choice_count++] = choice;
}

uint32_t run_choice(const struct run *run, uint64_t bytes)
{
	bool has_parts = run->collective == ALL_GATHER || run->collective == REDUCE_SCATTER;

	for (size_t i = 0; i < run->choice_count; i++) {
		const struct choice *choice = &run->choices[i];

		if (choice->bytes * (has_parts && choice->counts_one_rank ? run->ranks : 1) ==
		    bytes)
			return choice->method;
	}
	return UNKNOWN_METHOD;
}

bool candidate_is_method(uint32_t candidate)
{
	return method_name(candidate);
}

const char *candidate_name(uint32_t candidate)
{
	if (candidate == DEFAULT)
		return "default";
	return candidate == LEAVE_TO_NCCL ? "nccl" : method_name(candidate);
}

uint32_t candidate_named(const char *name)
{
	for (uint32_t candidate = 0; candidate < CANDIDATES; candidate++)
		if (candidate_name(candidate) && !strcmp(name, candidate_name(candidate)))
			return candidate;
	return UNKNOWN_METHOD;
}

bool instances_have(const char *list, const char *words)
{
	size_t length = strcspn(words, " ");

	for (; *list; list += strcspn(list, " "), list += *list == ' ')
		if (strcspn(list, " ") == length && !strncasecmp(list, words, length))
			return true;
	return false;
}

void instances_add(char list[INSTANCES_SIZE], const char *name, size_t length)
{
	char pattern[INSTANCES_SIZE];
	size_t used = strlen(list);

	if (!length || length + used + 2 > INSTANCES_SIZE)
		return;
	for (size_t i = 0; i < length; i++)
		pattern[i] =
			isalnum((unsigned char)name[i]) || strchr(".-_", name[i]) ? name[i] : '?';
	pattern[length] = '\0';
	if (instances_have(list, pattern))
		return;
	if (used)
		list[used++] = ' ';
	memcpy(list + used, pattern, length + 1);
}
