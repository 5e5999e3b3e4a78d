#include "cli/check/round.h"

#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/check/intake.h"
#include "cli/complain.h"
#include "cli/doctor/rails.h"
#include "cli/texts.h"

/* A client tries them in turn, and each that swallows its packets takes a timeout. */
enum { MAX_TRIED_ADDRESSES = 4 };

/* Of the pair's run as a whole, which has no speed. */
enum { PASSED = 1 };

struct end {
	struct words arguments;
	struct json_object *report;
	const char *silence; /* if there is no report */
	bool has_ended;
};

/* Task 2i is the listener of a pair, and the next one its client. */
struct round {
	struct site *site;
	int number;
	struct end *ends;
	struct fleet_task *tasks;
	size_t count;
};

void round_doctor_arguments(struct words *arguments, const struct round_options *options)
{
	words_add_each(arguments, "doctor", "--json");
	words_add_format(arguments, "--timeout=%d", options->patience);
	if (options->nccl)
		words_add_format(arguments, "--nccl=%s", options->nccl);
}

static bool has_address(const struct site_host *host, const char *address)
{
	for (size_t i = 0; i < host->address_count; i++)
		if (host->addresses[i] == address)
			return true;
	return false;
}

/* One that the client has too, such as that of Docker's bridge, would lead to the client itself. */
static const char *list_addresses(const struct pair *pair, bool of_ipv6)
{
	const char *list = NULL;

	for (size_t i = 0, count = 0;
	     i < pair->listener->address_count && count < MAX_TRIED_ADDRESSES; i++) {
		const char *address = pair->listener->addresses[i];

		if (!!strchr(address, ':') == of_ipv6 && !has_address(pair->client, address))
			list = count++ ? text_format("%s,%s", list, address) : address;
	}
	return list;
}

struct route {
	const char *bound, *called;
};

/* The launcher's name for a host is no use here: that of a pod, say, is not in the DNS. */
static struct route choose_route(const struct pair *pair)
{
	const char *four = list_addresses(pair, false), *six = list_addresses(pair, true);

	if (four)
		return (struct route){ "0.0.0.0", four };
	if (six)
		return (struct route){ "::", six };
	return (struct route){ "127.0.0.1", "127.0.0.1" };
}

static void add_rails(struct words *arguments, const struct pair *pair)
{
	struct draft draft;
	const char *separator = "--rails=";

	draft_begin(&draft);
	for (int rail = 0; rail < pair->listener->rail_count; rail++) {
		if (pair->attempts[rail].is_wanted) {
			fprintf(draft.out, "%s%d", separator, rail);
			separator = ",";
		}
	}
	words_add_draft(arguments, &draft);
}

static void add_task(struct round *round, const struct pair *pair, bool listens,
		     const struct round_options *options)
{
	struct words *arguments = &round->ends[round->count].arguments;
	const struct route route = choose_route(pair);

	round_doctor_arguments(arguments, options);
	words_add_format(arguments, "--pair=%d.%d.%zu", getpid(), round->number, round->count / 2);
	words_add_format(arguments, "--port=%d", options->port + pair->listener->port_offset);
	words_add_format(arguments, "--wait=%d", options->wait);
	add_rails(arguments, pair);
	if (listens)
		words_add(arguments, "--listen");
	words_add(arguments, listens ? route.bound : route.called);
	round->tasks[round->count++] = (struct fleet_task){
		.host = (listens ? pair->listener : pair->client) - round->site->hosts,
		.arguments = words_list(arguments),
		.starts_with_next = listens,
	};
}

/* What kept an end from trying all its rails, with the host's name; or NULL. */
static const char *find_obstacle(const struct site_host *host, const struct json_object *answer,
				 const char *id)
{
	const char *seen = intake_find_finding(answer, id, NULL);

	return seen ? text_format("on %s, %s", host->name, seen) : NULL;
}

/* An end that has only lost its peer knows least. */
static const char *explain_break(const struct pair *pair, const struct end ends[2])
{
	static const char *const ids[] = { "check-died", "nic-unusable", "peer-lost" };

	for (size_t i = 0; i < LENGTH(ids); i++) {
		const char *here = find_obstacle(pair->listener, ends[0].report, ids[i]);
		const char *there = find_obstacle(pair->client, ends[1].report, ids[i]);

		if (here && there)
			return text_format("%s And %s", there, here);
		if (here || there)
			return here ?: there;
	}
	return "the doctors did not try the rails that they had listed.";
}

/* NULL if the rail is no longer the same NIC. */
static const struct json_object *find_rail(const struct site_host *host,
					   const struct json_object *answer, int rail)
{
	const struct json_object *found = json_at(json_field(answer, "rails"), rail);

	return text_keep(json_text(found, "name")) == host->nics[rail].name ? found : NULL;
}

static void note_speed(struct pair *pair, int column, int mbps)
{
	struct site_nic *here = &pair->listener->nics[column], *there = &pair->client->nics[column];

	pair->attempts[column].mbps = mbps;
	here->best_mbps = MAX(here->best_mbps, mbps);
	there->best_mbps = MAX(there->best_mbps, mbps);
}

static bool has_verdict(const struct json_object *rail, const char *verdict)
{
	return strcmp(json_text(rail, "wire"), verdict) == 0;
}

/* An end that has passed only points to the other. */
static const char *explain_failure(const struct pair *pair, const struct end ends[2], int rail)
{
	for (int i = 0; i < 2; i++) {
		const struct site_host *host = i ? pair->client : pair->listener;
		const char *seen =
			intake_find_finding(ends[i].report, "path-blocked", host->nics[rail].name);

		if (seen && !strstr(seen, PEER_END_FAILED))
			return text_format("on %s, %s", host->name, seen);
	}
	return "neither end said why.";
}

/* Returns whether the trial has come to an end. */
static bool take_trial(struct pair *pair, const struct end ends[2], int rail)
{
	const struct json_object *here = find_rail(pair->listener, ends[0].report, rail);
	const struct json_object *there = find_rail(pair->client, ends[1].report, rail);
	int mbps = MIN(json_count(here, "wire_mbps"), json_count(there, "wire_mbps"));

	if (has_verdict(here, "passed") && has_verdict(there, "passed"))
		note_speed(pair, rail, MAX(mbps, 1));
	else if (has_verdict(here, "failed") || has_verdict(there, "failed"))
		pair->attempts[rail].failure = explain_failure(pair, ends, rail);
	else
		return false;
	return true;
}

static void take_trials(struct pair *pair, const struct end ends[2])
{
	int rails = pair->listener->rail_count;
	bool is_whole = true;

	for (int rail = 0; rail < rails; rail++)
		if (pair->attempts[rail].is_wanted)
			is_whole &= take_trial(pair, ends, rail);
	if (is_whole)
		note_speed(pair, rails, PASSED);
	else
		pair->attempts[rails].failure = explain_break(pair, ends);
}

static void note_silence(struct site_host *host, const struct end *end)
{
	host->silence = end->silence;
	host->last_silence = end->silence ?: host->last_silence;
	host->silent_runs += !end->report;
}

/* If both ends are silent, one may only have waited for the other. */
static void settle_pair(struct pair *pair, const struct end ends[2])
{
	if (!ends[0].report && !ends[1].report) {
		pair->attempts[pair->client->rail_count].failure =
			text_format("neither end gave a report; on %s, %s.", pair->client->name,
				    ends[1].silence);
		return;
	}
	note_silence(pair->listener, &ends[0]);
	note_silence(pair->client, &ends[1]);
	if (ends[0].report && ends[1].report)
		take_trials(pair, ends);
}

static void take_end(void *context, const struct fleet_answer *answer)
{
	struct round *round = context;
	struct site_host *host = &round->site->hosts[answer->host];
	struct end *end = &round->ends[answer->task], *ends = end - answer->task % 2;

	end->report = intake_find_report(answer, &end->silence);
	end->has_ended = true;
	if (!ends[0].has_ended || !ends[1].has_ended)
		return;
	settle_pair(host->pairs[round->number], ends);
	json_object_put(ends[0].report);
	json_object_put(ends[1].report);
}

void round_run(struct site *site, struct fleet *fleet, int number,
	       const struct round_options *options)
{
	struct round round = { site, number, must(calloc(site->count, sizeof(*round.ends))),
			       must(calloc(site->count, sizeof(*round.tasks))), 0 };

	for (const struct site_host *host = site->hosts; host < site->hosts + site->count; host++) {
		if (host->pairs[number] && host->pairs[number]->listener == host) {
			add_task(&round, host->pairs[number], true, options);
			add_task(&round, host->pairs[number], false, options);
		}
	}
	if (round.count)
		fleet_run(fleet, round.tasks, round.count,
			  text_format("Round %d, %s", ++site->rounds,
				      number < SURVEY_ROUNDS ? "trying every rail"
							     : "pairing suspects again"),
			  take_end, &round);
	for (size_t i = 0; i < round.count; i++)
		words_free(&round.ends[i].arguments);
	free(round.ends);
	free(round.tasks);
}
