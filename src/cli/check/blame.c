#include "cli/check/blame.h"

#include <string.h>

#include "base/macros.h"
#include "cli/check/grading.h"
#include "cli/check/remarks.h"
#include "cli/doctor/rails.h"
#include "cli/texts.h"

#define REPLACE_HOST "see dmesg there. If a reboot does not help, replace the host."
#define OPEN_PORT                                                                                  \
	"let TCP through to --port, or raise --timeout. To see more, run weft doctor with a peer " \
	"there."
#define OPEN_FABRIC                                                                             \
	"put the hosts in one zone and subnet, in a security group that allows all traffic to " \
	"and from itself."

static struct remark certain(const char *id, const char *seen, const char *fix)
{
	return (struct remark){
		.id = id, .seen = seen, .fix = fix, .severity = SEVERITY_ERROR, .rule = DRAIN_ALWAYS
	};
}

static struct remark doubtful(const char *id, const char *seen, const char *fix)
{
	return (struct remark){ .id = id, .seen = seen, .fix = fix, .severity = SEVERITY_ERROR };
}

static struct remark noted(const char *id, const char *seen, const char *fix)
{
	return (struct remark){ .id = id, .seen = seen, .fix = fix, .severity = SEVERITY_NOTE };
}

static void blame_silence(struct site *site, struct site_host *host)
{
	const char *fix =
		"see whether the host is up, and whether the launcher can run weft there.";

	if (!host->has_answered)
		remarks_add(site, host,
			    (site->answered ? certain : doubtful)(
				    "no-answer", text_format("%s.", host->silence), fix));
	else if (host->silence)
		remarks_add(site, host,
			    certain("dropped-out",
				    text_format("it answered at first, but not in a pair: %s.",
						host->silence),
				    fix));
	else if (host->silent_runs)
		remarks_add(site, host,
			    noted("passed-later",
				  text_format("one run in a pair gave no report: %s.",
					      host->last_silence),
				  "if that recurs, see the host's logs."));
}

static const char *describe_fault(const struct site_host *host, int rail)
{
	const struct site_nic *nic = &host->nics[rail];

	if (nic->loopback_failure)
		return nic->loopback_failure;

	const struct record record = grading_record(host, rail);
	const char *trials =
		text_format("in %d trials, also with %s and %s, which are good", record.trials,
			    record.witnesses[0]->name, record.witnesses[1]->name);

	if (nic->grade == GRADE_DEAD)
		return text_format("%s (rail %d) failed %s. The last failure: %s", nic->name, rail,
				   trials, record.failure);
	return text_format(
		"%s (rail %d) carried at most %.3g Gb/s %s. The usual speed is %.3g Gb/s.",
		nic->name, rail, nic->best_mbps / 1000.0, trials,
		site_usual_mbps(host, rail) / 1000.0);
}

static int count_rails(const struct site_host *host, enum grade grade)
{
	int count = 0;

	for (int rail = 0; rail < host->rail_count; rail++)
		count += host->nics[rail].grade == grade;
	return count;
}

/* If every host's rails are dead, the security group is the likelier cause. */
static void blame_all_rails(struct site *site, struct site_host *host, enum grade grade)
{
	const char *seen = text_format("all %d rails are %s. For one, %s", host->rail_count,
				       grade_names[grade], describe_fault(host, 0));
	struct remark remark =
		grade == GRADE_DEAD
			? certain("dead-rails", seen, OPEN_FABRIC)
			: certain("slow-rails", seen,
				  "see what else runs there. If nothing does, replace the host.");

	remark.rule = DRAIN_UNLESS_ALL;
	remarks_add(site, host, remark);
}

static void blame_nics(struct site *site, struct site_host *host, enum grade grade)
{
	bool is_dead = grade == GRADE_DEAD;

	if (host->rail_count > 1 && count_rails(host, grade) == host->rail_count) {
		blame_all_rails(site, host, grade);
		return;
	}
	for (int rail = 0; rail < host->rail_count; rail++) {
		if (host->nics[rail].grade != grade)
			continue;

		struct remark remark = certain(is_dead ? "dead-nic" : "slow-nic",
					       describe_fault(host, rail), REPLACE_HOST);

		remark.nic = host->nics[rail].name;
		/* Such a host's one rail is all that it has, as above. */
		if (host->rail_count == 1 && is_dead) {
			remark.rule = DRAIN_UNLESS_ALL;
			remark.fix = REPLACE_HOST " If all hosts fail, " OPEN_FABRIC;
		}
		remarks_add(site, host, remark);
	}
}

/* Rails that were not tried get a remark only if no other one explains it. */
static void blame_runs(struct site *site, struct site_host *host)
{
	enum grade grade = host->nics[host->rail_count].grade;
	int untested = count_rails(host, GRADE_UNTESTED);

	if (grade == GRADE_DEAD)
		remarks_add(
			site, host,
			certain("cannot-pair",
				text_format(
					"it failed to run with partners that work with others: %s",
					grading_record(host, host->rail_count).failure),
				OPEN_PORT));
	else if (untested && grade != GRADE_UNSURE && !host->silence)
		remarks_add(site, host,
			    (site->count > 1 ? doubtful : noted)(
				    "untested",
				    text_format("%d of %d rails had no trial across the wire, for "
						"want of a fit partner.",
						untested, host->rail_count),
				    "check it together with a healthy host of the same kind."));
}

static struct remark describe_doubt(const struct site_host *host, int column, int best_mbps)
{
	const char *failure = grading_record(host, column).failure, *name = host->nics[column].name;
	const char *doubt = "Too few good partners were found to tell which host is to blame.";

	if (column == host->rail_count)
		return doubtful("unsure",
				text_format("no run in a pair succeeded: %s %s", failure, doubt),
				OPEN_PORT);
	if (!best_mbps)
		return doubtful(
			"unsure",
			text_format("rail %d failed in every trial: %s %s", column, failure, doubt),
			"check them again with two healthy hosts. If all fail, " OPEN_FABRIC);
	return doubtful(
		"unsure",
		text_format("rail %d (%s) carried at most %.3g Gb/s, where %.3g Gb/s is usual. %s",
			    column, name, best_mbps / 1000.0,
			    site_usual_mbps(host, column) / 1000.0, doubt),
		"check them again with two healthy hosts.");
}

static bool is_in_doubt(const struct site_host *host, int column)
{
	return host->nics[column].grade == GRADE_UNSURE && !host->silence;
}

/* One remark names all hosts that are in doubt. A lone one is named with its latest partner. */
static void blame_doubts(struct site *site, const struct site_group *group, int column)
{
	struct site_host *last = NULL, *partner = NULL;
	int best_mbps = 0, count = 0;

	for (size_t i = 0; i < group->count; i++) {
		if (is_in_doubt(group->hosts[i], column)) {
			last = group->hosts[i];
			best_mbps = MAX(best_mbps, last->nics[column].best_mbps);
			count++;
		}
	}
	if (!last)
		return;

	const struct remark remark = describe_doubt(last, column, best_mbps);

	for (int round = 0; count == 1 && round < MAX_ROUNDS; round++) {
		const struct pair *pair = last->pairs[round];

		if (pair && (pair->attempts[column].mbps || pair->attempts[column].failure))
			partner = pair_partner(pair, last);
	}
	for (size_t i = 0; i < group->count; i++)
		if (is_in_doubt(group->hosts[i], column) || group->hosts[i] == partner)
			remarks_add(site, group->hosts[i], remark);
}

/* Remarks on the first column that has failed between two good ends, for good or only at first. */
static void blame_path(struct site *site, const struct pair *pair, bool for_good)
{
	for (int column = 0; column <= pair->listener->rail_count; column++) {
		const struct path_record record = grading_path(pair, column);

		if (!pair->attempts[column].failure || !record.failures ||
		    !record.passes != for_good)
			continue;

		const char *names =
			text_format("%s and %s", pair->listener->name, pair->client->name);
		const struct remark remark =
			for_good ? doubtful("bad-path",
					    text_format("%s work with others, but not with each "
							"other, so neither is blamed: %s",
							names, record.failure),
					    column < pair->listener->rail_count ? OPEN_FABRIC
										: OPEN_PORT)
				 : noted("passed-later",
					 text_format("%s failed once, and passed another time: %s",
						     names, record.failure),
					 "if that recurs, see the hosts' logs.");

		remarks_add(site, pair->listener, remark);
		remarks_add(site, pair->client, remark);
		return;
	}
}

static bool is_first_failure(const struct site_host *host, int round)
{
	const struct pair *pair = host->pairs[round];

	for (int earlier = 0; earlier < round; earlier++) {
		const struct pair *other = host->pairs[earlier];

		if (!other || pair_partner(other, host) != pair->client)
			continue;
		for (int column = 0; column <= host->rail_count; column++)
			if (other->attempts[column].failure && pair->attempts[column].failure)
				return false;
	}
	return true;
}

/* No later pass clears this, and either end may be at fault. */
static void blame_wrong_data(struct site *site, const struct pair *pair)
{
	for (int rail = 0; rail < pair->listener->rail_count; rail++) {
		const char *failure = pair->attempts[rail].failure;

		if (!failure || !strstr(failure, WRONG_BYTE))
			continue;

		const struct remark remark =
			certain("wrong-data",
				text_format("data arrived wrong between %s and %s: %s",
					    pair->listener->name, pair->client->name, failure),
				"train on neither until their NICs and memory have been tested.");

		remarks_add(site, pair->listener, remark);
		remarks_add(site, pair->client, remark);
	}
}

static void blame_paths(struct site *site, const struct site_host *host)
{
	for (int round = 0; round < MAX_ROUNDS; round++) {
		const struct pair *pair = host->pairs[round];

		if (pair && pair->listener == host)
			blame_wrong_data(site, pair);
		if (pair && pair->listener == host && is_first_failure(host, round)) {
			blame_path(site, pair, true);
			blame_path(site, pair, false);
		}
	}
}

void blame_assign(struct site *site)
{
	for (struct site_host *host = site->hosts; host < site->hosts + site->count; host++) {
		blame_silence(site, host);
		if (!host->has_answered)
			continue;
		blame_nics(site, host, GRADE_DEAD);
		blame_nics(site, host, GRADE_SLOW);
		blame_runs(site, host);
		blame_paths(site, host);
	}
	for (size_t i = 0; i < site->group_count; i++)
		for (int column = 0; column <= site->groups[i].rail_count; column++)
			blame_doubts(site, &site->groups[i], column);
}
