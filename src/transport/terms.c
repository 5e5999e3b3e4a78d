#include "transport/terms.h"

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
	enum kind kind;
	const char *unset;
};

#define FIELD(field) offsetof(struct terms, field), sizeof(((struct terms *)0)->field)

static const struct term table[] = {
	{ "NCCL_BUFFSIZE", FIELD(buffer), NUMBER, "4194304" },
	{ "NCCL_LL_BUFFSIZE", FIELD(ll_buffer), NUMBER, "524288" },
	{ "NCCL_LL128_BUFFSIZE", FIELD(ll128_buffer), NUMBER, "4915200" },
	{ "NCCL_P2P_NET_CHUNKSIZE", FIELD(p2p_chunk), NUMBER, "131072" },
	{ "NCCL_NVLS_CHUNKSIZE", FIELD(nvls_chunk), NUMBER, "unset" },
	{ "NCCL_NVLSTREE_MAX_CHUNKSIZE", FIELD(nvls_tree_chunk), NUMBER, "unset" },
	{ "NCCL_MIN_NCHANNELS", FIELD(min_channels), NUMBER, "unset" },
	{ "NCCL_MAX_NCHANNELS", FIELD(max_channels), NUMBER, "unset" },
	{ "NCCL_PROTO", FIELD(protocols), LIST, "unset" },
	{ "NCCL_ALGO", FIELD(algorithms), LIST, "unset" },
	{ "WEFT_LATENCY", FIELD(latency), OWN, NULL },
	{ "the tuner's table (WEFT_TUNER, WEFT_TUNER_FILE, WEFT_MAX_RAILS)", FIELD(tuner), OWN,
	  NULL },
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

static void read_variable(const struct term *term, struct terms *terms)
{
	const char *value = environment_get(term->name);
	char number[24], *end;

	/* As NCCL reads a number: in any base, and as if unset without a digit. */
	if (value && term->kind == NUMBER) {
		snprintf(number, sizeof(number), "%lld", strtoll(value, &end, 0));
		value = end == value ? NULL : number;
	}
	store((char *)terms + term->offset, term->size, value ? value : term->unset);
}

void terms_read(struct terms *terms, unsigned int latency_us, unsigned int tuner_hash)
{
	*terms = (struct terms){ .tuner = "unused" };
	for (size_t i = 0; i < LENGTH(table); i++)
		if (table[i].kind != OWN)
			read_variable(&table[i], terms);
	snprintf(terms->latency, sizeof(terms->latency), "%u", latency_us);
	if (tuner_hash)
		snprintf(terms->tuner, sizeof(terms->tuner), "%08x", tuner_hash);
}

void terms_refresh(struct terms *terms)
{
	for (size_t i = 0; i < LENGTH(table); i++)
		if (table[i].kind == LIST && ((char *)terms)[table[i].offset])
			read_variable(&table[i], terms);
}

void terms_drop_tuner(struct terms *terms)
{
	if (terms->tuner[0])
		store(terms->tuner, sizeof(terms->tuner), "dropped");
}

bool terms_differ(const struct terms *ours, const struct terms *theirs, char *text, size_t size)
{
	text[0] = '\0';
	for (const struct term *term = table; term < table + LENGTH(table); term++) {
		const char *here = (const char *)ours + term->offset;
		const char *there = (const char *)theirs + term->offset;

		if (!*here || !*there || !strncmp(here, there, term->size))
			continue;

		size_t used = strlen(text);

		snprintf(text + used, size - used, "%s%s is %s here and %.*s there",
			 used ? "; " : "", term->name, here, (int)term->size, there);
	}
	return text[0];
}
