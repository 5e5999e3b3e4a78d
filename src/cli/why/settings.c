#include "cli/why/settings.h"

#include "cli/texts.h"

/* NULL if the rank does not know it. */
static const char *value_of(const struct rank *rank, const char *name)
{
	for (size_t i = 0; i < rank->setting_count; i++)
		if (rank->settings[i].name == name && *rank->settings[i].value)
			return rank->settings[i].value;
	return NULL;
}

/* The value of most ranks, if there is one. Otherwise it is that of some. */
static const char *vote(const struct job *job, const char *name)
{
	const char *leader = NULL;
	size_t lead = 0;

	job_for_each(rank, job) {
		const char *value = value_of(rank, name);

		if (value && !lead)
			leader = value;
		if (value)
			lead += value == leader ? 1 : -1;
	}
	return leader;
}

static bool blame_setting(const struct job *job, struct verdict *verdict, const char *name)
{
	const char *usual = vote(job, name), *value;
	const struct rank *odd = NULL;
	size_t agreeing = 0;

	job_for_each(rank, job) {
		value = value_of(rank, name);
		agreeing += value && value == usual;
		odd = odd ?: value && value != usual ? rank : NULL;
	}
	if (!odd)
		return false;

	bool has_majority = 2 * agreeing > job->size;

	job_for_each(rank, job)
		if ((value = value_of(rank, name)) && (value != usual || !has_majority))
			verdict_blame(verdict, CAUSE_DIFFERENT_SETTINGS,
				      suspect_of_rank(
					      rank, text_format("has a different setting: %s is %s",
								name, value)));
	verdict_add_evidence(verdict, "%s is %s for %s, but %s for %zu of the %zu ranks.", name,
			     value_of(odd, name), rank_name(odd), usual, agreeing, job->size);
	if (!has_majority)
		verdict_doubt(verdict, "no value of the setting is that of most ranks");
	return true;
}

static bool blame_any(const struct job *job, struct verdict *verdict, bool versions)
{
	const struct rank *first = job->ranks[0];

	for (size_t i = 0; i < first->setting_count; i++) {
		const char *name = first->settings[i].name;
		bool is_version = name == text_keep("weft") || name == text_keep("NCCL");

		if (is_version == versions && blame_setting(job, verdict, name))
			return true;
	}
	return false;
}

bool settings_blame_versions(const struct job *job, struct verdict *verdict)
{
	return blame_any(job, verdict, true);
}

bool settings_blame_difference(const struct job *job, struct verdict *verdict)
{
	return blame_any(job, verdict, false);
}
