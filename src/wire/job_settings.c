#include "wire/job_settings.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/hash.h"
#include "base/macros.h"

enum kind {
	NUMBER, /* a variable that NCCL reads once per process */
	LIST,   /* one that it reads for each communicator */
	OWN,
};

struct term {
	const char *name;
	size_t offset, size;
	const char *unset;
	enum kind kind;
	enum choice_kind choice; /* of a list */
};

#define FIELD(field) \
	.offset = offsetof(struct job_settings, field), sizeof(((struct job_settings *)0)->field)

static const struct term table[] = {
	{ "NCCL_BUFFSIZE", FIELD(buffer), "4194304", NUMBER },
	{ "NCCL_LL_BUFFSIZE", FIELD(ll_buffer), "524288", NUMBER },
	{ "NCCL_LL128_BUFFSIZE", FIELD(ll128_buffer), "4915200", NUMBER },
	{ "NCCL_P2P_NET_CHUNKSIZE", FIELD(p2p_chunk), "131072", NUMBER },
	{ "NCCL_NVLS_CHUNKSIZE", FIELD(nvls_chunk), "unset", NUMBER },
	{ "NCCL_NVLSTREE_MAX_CHUNKSIZE", FIELD(nvls_tree_chunk), "unset", NUMBER },
	{ "NCCL_MIN_NCHANNELS", FIELD(min_channels), "unset", NUMBER },
	{ "NCCL_MAX_NCHANNELS", FIELD(max_channels), "unset", NUMBER },
	{ "NCCL_PROTO", FIELD(protocols), "unset", LIST, CHOICE_OF_PROTOCOLS },
	{ "NCCL_ALGO", FIELD(algorithms), "unset", LIST, CHOICE_OF_ALGORITHMS },
	{ "WEFT_LATENCY", FIELD(latency), NULL, OWN },
	{ "the tuner's table (WEFT_TUNER, WEFT_TUNER_FILE, WEFT_MAX_RAILS)", FIELD(tuner), NULL,
	  OWN },
};

/* A value that is too long ends in a hash of the whole. NCCL ignores letter case. */
static void store(char *field, size_t size, const char *value)
{
	enum { HASH_SIZE = sizeof("~12345678") };
	uint32_t hash[2] = { 0 }; /* of all so far, and the next character */
	size_t length = 0;

	memset(field, 0, size);
	for (; value[length]; length++) {
		hash[1] = (uint32_t)tolower((unsigned char)value[length]);
		hash[0] = hash_bytes(hash, sizeof(hash));
		if (length < size)
			field[length] = (char)hash[1];
	}
	if (length >= size)
		snprintf(field + size - HASH_SIZE, HASH_SIZE, "~%08x", hash[0]);
}

static void read_variable(const struct term *term, struct job_settings *job_settings)
{
	const char *value = environment_get(term->name);
	char number[24], *end;

	/* As NCCL reads a number: in any base, and as if unset without a digit. */
	if (value && term->kind == NUMBER) {
		snprintf(number, sizeof(number), "%lld", strtoll(value, &end, 0));
		value = end == value ? NULL : number;
	}
	if (term->kind == LIST)
		choices_parse(term->choice, value, &job_settings->meanings[term->choice]);
	store((char *)job_settings + term->offset, term->size, value ? value : term->unset);
}

void job_settings_read(struct job_settings *job_settings, unsigned int latency_us,
		       unsigned int tuner_hash)
{
	*job_settings = (struct job_settings){ .tuner = "unused" };
	for (size_t i = 0; i < LENGTH(table); i++)
		if (table[i].kind != OWN)
			read_variable(&table[i], job_settings);
	snprintf(job_settings->latency, sizeof(job_settings->latency), "%u", latency_us);
	if (tuner_hash)
		snprintf(job_settings->tuner, sizeof(job_settings->tuner), "%08x", tuner_hash);
}

void job_settings_refresh(struct job_settings *job_settings)
{
	for (size_t i = 0; i < LENGTH(table); i++)
		if (table[i].kind == LIST && ((char *)job_settings)[table[i].offset])
			read_variable(&table[i], job_settings);
}

void job_settings_drop_tuner(struct job_settings *job_settings)
{
	if (job_settings->tuner[0])
		store(job_settings->tuner, sizeof(job_settings->tuner), "dropped");
}

const char *job_settings_name(size_t index)
{
	static_assert(LENGTH(table) == JOB_SETTINGS, "each has its row");
	return table[index].offset == offsetof(struct job_settings, tuner) ? "the tuner's table"
									   : table[index].name;
}

const char *job_settings_value(const struct job_settings *job_settings, size_t index)
{
	return (const char *)job_settings + table[index].offset;
}

/* A collective that NCCL_PROTO does not speak of has LL128 only where NCCL trusts the topology. */
static bool mean_the_same(enum choice_kind kind, const struct choices *ours,
			  const struct choices *theirs)
{
	for (int i = 0; i < CHOICE_COLLECTIVES; i++)
		if (ours->allowed[i] != theirs->allowed[i] ||
		    (kind == CHOICE_OF_PROTOCOLS && ours->allowed[i] & ALLOWS_LL128 &&
		     (ours->named ^ theirs->named) >> i & 1))
			return false;
	return true;
}

static bool all_collectives_differ(const struct choices *ours, const struct choices *theirs)
{
	for (int i = 0; i < CHOICE_COLLECTIVES; i++) {
		unsigned int uncertain = (ours->named & theirs->named) >> i & 1 ? 0 : ALLOWS_LL128;

		if (!((ours->allowed[i] ^ theirs->allowed[i]) & ~uncertain))
			return false;
	}
	return true;
}

bool job_settings_conflict(const struct job_settings *ours, const struct job_settings *theirs)
{
	if (!ours->buffer[0] || !theirs->buffer[0])
		return false;
	return strncmp(ours->buffer, theirs->buffer, sizeof(ours->buffer)) != 0 ||
	       all_collectives_differ(&ours->meanings[CHOICE_OF_PROTOCOLS],
				      &theirs->meanings[CHOICE_OF_PROTOCOLS]);
}

bool job_settings_differ(const struct job_settings *ours, const struct job_settings *theirs,
			 char *text, size_t size)
{
	text[0] = '\0';
	for (const struct term *term = table; term < table + LENGTH(table); term++) {
		const char *here = (const char *)ours + term->offset;
		const char *there = (const char *)theirs + term->offset;

		if (!*here || !*there ||
		    (term->kind == LIST ? mean_the_same(term->choice, &ours->meanings[term->choice],
							&theirs->meanings[term->choice])
					: !strncmp(here, there, term->size)))
			continue;

		size_t used = strlen(text);

		snprintf(text + used, size - used, "%s%s is %s here and %.*s there",
			 used ? "; " : "", term->name, here, (int)term->size, there);
	}
	return text[0];
}
