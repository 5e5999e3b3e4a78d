#include "cli/why/ras.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"
#include "cli/array.h"
#include "cli/json_reader.h"
#include "cli/texts.h"
#include "cli/why/lag.h"

/* A process as RAS names it. */
struct mention {
	int rank, pid; /* the rank is that in the communicator */
	const char *address;
};

/* One kind of collective in one communicator, in which the ranks differ. */
struct counter {
	const char *communicator, *collective;
	size_t ranks;
	struct tally *tallies;
	size_t count;
	/* The text gives only the number of ranks for a count that many have. */
	size_t unlisted_counts;
	uint64_t unlisted_count;
};

struct reading {
	const struct job *job;
	struct rank **by_pid;
	struct counter *counters;
	size_t counter_count;
	size_t known, strangers; /* mentions */
	struct verdict missing;
};

static int compare_pids(const void *one, const void *other)
{
	return ORDER((*(struct rank *const *)one)->own_pid,
		     (*(struct rank *const *)other)->own_pid);
}

static bool has_address(const struct node *node, const char *address)
{
	for (size_t i = 0; i < node->address_count; i++)
		if (node->addresses[i] == address)
			return true;
	return false;
}

/* In containers, every host has the same pids, and hosts may even share an address. */
static struct rank *identify(struct reading *reading, struct mention mention, size_t ranks)
{
	const struct rank wanted = { .own_pid = mention.pid }, *key = &wanted;
	struct rank **all = reading->by_pid, **end = all + reading->job->count, *found = NULL;
	struct rank **at =
		bsearch(&key, all, reading->job->count, sizeof(struct rank *), compare_pids);
	size_t matches = 0;

	while (at && at > all && at[-1]->own_pid == mention.pid)
		at--;
	for (; at && at < end && (*at)->own_pid == mention.pid; at++) {
		if (!has_address((*at)->node, mention.address))
			continue;
		found = *at;
		matches = ranks == reading->job->size && found->rank == mention.rank ? 1
										     : matches + 2;
		if (matches == 1)
			break;
	}
	reading->known += found != NULL;
	reading->strangers += !found;
	return matches <= 2 ? found : NULL;
}

static struct counter *add_counter(struct reading *reading, const char *communicator,
				   const char *collective, size_t ranks)
{
	struct counter *counter = APPEND(reading->counters, reading->counter_count);

	*counter =
		(struct counter){ text_keep(communicator), text_keep(collective), .ranks = ranks };
	return counter;
}

static void note_missing(struct reading *reading, struct mention mention, const char *how)
{
	verdict_add_evidence(&reading->missing, "NCCL's RAS finds process %d at %s %s.",
			     mention.pid, mention.address, how);
}

static struct mention mention_of(const struct json_object *rank)
{
	return (struct mention){ json_count(rank, "rank"), json_count(rank, "pid"),
				 text_keep(json_text(rank, "host")) };
}

static void read_json_counts(struct reading *reading, const struct json_object *communicator)
{
	const struct json_object *ranks = json_field(communicator, "ranks");
	struct json_object *kinds = json_field(json_at(ranks, 0), "collective_counts");
	size_t first = reading->counter_count,
	       size = (size_t)MAX(json_count(communicator, "size"), 0);
	struct json_object_iter kind;

	if (!json_object_is_type(kinds, json_type_object))
		return;
	json_object_object_foreachC(kinds, kind)
		add_counter(reading, json_text(communicator, "hash"), kind.key, size);
	for (size_t i = 0; i < json_length(ranks); i++) {
		const struct json_object *counts =
			json_field(json_at(ranks, i), "collective_counts");
		struct rank *rank = identify(reading, mention_of(json_at(ranks, i)), size);

		for (struct counter *at = reading->counters + first;
		     at < reading->counters + reading->counter_count; at++)
			*APPEND(at->tallies, at->count) = (struct tally){
				rank, json_object_get_int64(json_field(counts, at->collective)),
				false
			};
	}
}

static void read_json(struct reading *reading, const struct json_object *communicators)
{
	for (size_t i = 0; i < json_length(communicators); i++) {
		const struct json_object *missing =
			json_field(json_at(communicators, i), "missing_ranks");

		read_json_counts(reading, json_at(communicators, i));
		for (size_t j = 0; j < json_length(missing); j++) {
			const struct json_object *status =
				json_field(json_at(missing, j), "status");

			if (json_is_true(status, "considered_dead"))
				note_missing(reading, mention_of(json_at(missing, j)), "dead");
			else if (json_is_true(status, "unresponsive"))
				note_missing(reading, mention_of(json_at(missing, j)), "silent");
		}
	}
}

/* Where the reading of the text has come to. */
struct place {
	char communicator[32];
	bool is_incomplete;
	struct counter *counter; /* whose lines these are, or NULL */
	uint64_t count;          /* of the ranks that are listed next */
	size_t awaited;          /* how many have that count */
};

/* The number after those words; -1 if the line lacks them. */
static int64_t number_after(const char *line, const char *words)
{
	const char *at = strstr(line, words);

	return at ? strtoll(at + strlen(words), NULL, 10) : -1;
}

static bool read_mention(const char *line, struct mention *mention)
{
	const char *address = strstr(line, " on node ");

	*mention = (struct mention){ (int)number_after(line, "  Rank "),
				     (int)number_after(line, " by process "),
				     address ? text_keep(address + strlen(" on node ")) : NULL };
	return address && mention->rank >= 0 && mention->pid >= 0;
}

static void end_class(struct counter *counter, struct place *place)
{
	counter->unlisted_counts += place->awaited > 0;
	if (place->awaited)
		counter->unlisted_count = place->count;
	place->awaited = 0;
}

/*
 *   7 ranks have launched up to operation 42
 *   Rank 5 has launched up to operation 41 -- GPU 1 managed by process 815 on node 10.0.0.3
 *
 * The ranks of a small class follow its line, as "Rank 5 -- GPU 1 managed by ...".
 */
static void read_count_line(struct reading *reading, struct place *place, const char *line)
{
	struct counter *counter = place->counter;
	bool has_count = strstr(line, " launched ");
	struct mention mention;

	if (has_count) {
		end_class(counter, place);
		place->count = (uint64_t)MAX(number_after(line, " up to operation "), 0);
		place->awaited = strstr(line, " ranks have ") ? strtoul(line, NULL, 10) : 1;
		counter->ranks += place->awaited;
	}
	if (place->awaited && read_mention(line, &mention)) {
		*APPEND(counter->tallies, counter->count) =
			(struct tally){ identify(reading, mention, reading->job->size),
					place->count, false };
		place->awaited--;
	}
}

static void read_line(struct reading *reading, struct place *place, const char *line)
{
	const char *kind = strstr(line, "ranks have different ");
	struct mention mention;
	char collective[32];

	if (place->counter && (kind || line[0] != ' ')) {
		end_class(place->counter, place);
		place->counter = NULL;
	}
	if (sscanf(line, "#%*[0-9-] (%31[0-9a-f])", place->communicator) == 1) {
		place->is_incomplete = strstr(line, "INCOMPLETE");
	} else if (kind && strstr(kind, " operation counts") &&
		   sscanf(kind, "ranks have different %31s", collective) == 1) {
		place->counter = add_counter(reading, place->communicator, collective, 0);
	} else if (place->counter) {
		read_count_line(reading, place, line);
	} else if (place->is_incomplete && read_mention(line, &mention)) {
		note_missing(reading, mention, "silent");
	}
}

static void read_text(struct reading *reading, const char *report, size_t length)
{
	char *copy = must(strndup(report, length));
	struct place place = { 0 };

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
		read_line(reading, &place, line);
	read_line(reading, &place, "");
	free(copy);
}

static int compare_tallies(const void *one, const void *other)
{
	return ORDER((uintptr_t)((const struct tally *)one)->rank,
		     (uintptr_t)((const struct tally *)other)->rank);
}

/* In a communicator of the whole job, the ranks that are not listed are all the others. */
static void add_unlisted(const struct job *job, struct counter *counter)
{
	size_t listed = counter->count;

	if (counter->unlisted_counts && counter->ranks != job->count)
		*APPEND(counter->tallies, counter->count) =
			(struct tally){ NULL, counter->unlisted_count, false };
	if (counter->unlisted_counts != 1 || counter->ranks != job->count || !listed)
		return;
	qsort(counter->tallies, listed, sizeof(struct tally), compare_tallies);
	job_for_each(rank, job) {
		const struct tally tally = { rank, counter->unlisted_count, false };

		if (!bsearch(&tally, counter->tallies, listed, sizeof(tally), compare_tallies))
			*APPEND(counter->tallies, counter->count) = tally;
	}
}

/* A rank that could not be told from another would be taken for one of the unlisted. */
static bool is_plain(const struct counter *counter)
{
	for (size_t i = 0; i < counter->count; i++)
		if (!counter->tallies[i].rank)
			return false;
	return counter->unlisted_counts <= 1;
}

static void mark(const struct job *job, struct counter *counter)
{
	uint64_t least = UINT64_MAX;

	if (!is_plain(counter))
		return;
	add_unlisted(job, counter);
	for (size_t i = 0; i < counter->count; i++)
		least = MIN(least, counter->tallies[i].count);
	lag_mark(job, counter->tallies, counter->count, counter->ranks,
		 text_format("%s %" PRIu64 " of communicator %s", counter->collective, least + 1,
			     counter->communicator),
		 ", by NCCL's RAS");
}

bool ras_apply(const struct job *job, const char *report, size_t length, struct verdict *findings)
{
	struct reading reading = { job, .by_pid = must(calloc(job->count, sizeof(struct rank *))) };
	struct json_object *json = json_find_report(report, length);

	memcpy(reading.by_pid, job->ranks, job->count * sizeof(struct rank *));
	qsort(reading.by_pid, job->count, sizeof(struct rank *), compare_pids);
	if (json)
		read_json(&reading, json_field(json, "communicators"));
	else
		read_text(&reading, report, length);

	/* Two jobs on a host share the port, and either may answer. */
	bool is_ours = reading.known > reading.strangers;

	for (size_t i = 0; i < reading.counter_count; i++) {
		if (is_ours)
			mark(job, &reading.counters[i]);
		free(reading.counters[i].tallies);
	}
	for (size_t i = 0; is_ours && i < reading.missing.evidence_count; i++)
		verdict_add_evidence(findings, "%s", reading.missing.evidence[i]);
	json_object_put(json);
	free(reading.counters);
	free(reading.by_pid);
	return is_ours;
}
