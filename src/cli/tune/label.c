#include "cli/tune/label.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "platform/choices.h"
#include "tuner/table_text.h"

enum { WORD_SIZE = 24 };

/* Names are written as one word or as two: "allreduce" and "all_reduce". */
struct words {
	const char *rest;
	char word[WORD_SIZE], pair[2 * WORD_SIZE]; /* the pair is the word before, and this one */
};

static bool next_word(struct words *words)
{
	char before[WORD_SIZE];
	int length = 0;

	while (*words->rest && !isalnum((unsigned char)*words->rest))
		words->rest++;
	while (isalnum((unsigned char)words->rest[length]))
		length++;
	memcpy(before, words->word, WORD_SIZE);
	snprintf(words->word, WORD_SIZE, "%.*s", length, words->rest);
	text_to_lower_case(words->word);
	snprintf(words->pair, sizeof(words->pair), "%s%s", before, words->word);
	words->rest += length;
	return length;
}

static const char *among(const char *word, const char *const *names)
{
	for (; *names; names++)
		if (!strcmp(word, *names))
			return *names;
	return NULL;
}

static int collective_named(const char *word)
{
	static const char *const untunable[] = { "alltoall", "alltoallv", "sendrecv", "scatter",
						 "gather",   "hypercube", NULL };

	for (int collective = BROADCAST; collective <= ALL_REDUCE; collective++)
		if (!strcmp(word, collective_name(collective)))
			return collective;
	return among(word, untunable) ? UNTUNABLE_COLLECTIVE : UNKNOWN_COLLECTIVE;
}

int label_collective(const char *text)
{
	int collective = UNKNOWN_COLLECTIVE;

	for (struct words words = { .rest = text }; next_word(&words);) {
		int named = collective_named(words.pair);

		if (named == UNKNOWN_COLLECTIVE)
			named = collective_named(words.word);
		if (named != UNKNOWN_COLLECTIVE)
			collective = named;
	}
	return collective;
}

static uint32_t candidate_in(const char *text)
{
	static const char *const defaults[] = { "default", "baseline", NULL };
	static const char *const with_protocols[] = { "ring", "tree", NULL };
	static const char *const simple_only[] = { "nvls", "nvlstree", "pat", NULL };
	static const char *const protocols[] = { "ll", "ll128", "simple", NULL };
	const char *algorithm = "", *protocol = "", *found;
	bool is_default = false;
	char name[2 * WORD_SIZE];

	for (struct words words = { .rest = text }; next_word(&words);) {
		if (among(words.word, defaults)) {
			algorithm = protocol = "";
			is_default = true;
		} else if ((found = among(words.pair, simple_only)
					    ?: among(words.word, simple_only))) {
			algorithm = found;
			protocol = "simple";
		} else {
			algorithm = among(words.word, with_protocols) ?: algorithm;
			protocol = among(words.word, protocols) ?: protocol;
		}
	}
	if (!*algorithm && !*protocol)
		return is_default ? DEFAULT : UNKNOWN_METHOD;
	snprintf(name, sizeof(name), "%s/%s", algorithm, protocol);
	return candidate_named(name);
}

uint32_t label_method(const char *algorithm, const char *protocol)
{
	char both[4 * WORD_SIZE];

	snprintf(both, sizeof(both), "%s %s", algorithm, protocol);
	return candidate_in(both);
}

static unsigned int allowed_by(enum choice_kind kind, const char *value, int collective)
{
	struct choices choices;

	choices_parse(kind, *value ? value : NULL, &choices);
	return choices.allowed[collective];
}

bool label_allows(const struct run *run, uint32_t method)
{
	unsigned int algorithms =
		allowed_by(CHOICE_OF_ALGORITHMS, run->algorithms, run->collective);
	unsigned int protocols = allowed_by(CHOICE_OF_PROTOCOLS, run->protocols, run->collective);

	return algorithms >> method_algorithm(method) & protocols >> method_protocol(method) & 1;
}

bool label_is_overruled(const struct run *run)
{
	struct choices protocols;

	if (allowed_by(CHOICE_OF_ALGORITHMS, run->algorithms, run->collective) !=
	    allowed_by(CHOICE_OF_ALGORITHMS, "", run->collective))
		return true;
	choices_parse(CHOICE_OF_PROTOCOLS, *run->protocols ? run->protocols : NULL, &protocols);
	return protocols.named >> run->collective & 1 &&
	       (protocols.allowed[run->collective] & ~ALLOWS_LL) != ALLOWS_SIMPLE;
}

/* The one method that the variables leave, if there is just one. */
static uint32_t forced_method(const struct run *run)
{
	uint32_t forced = UNKNOWN_METHOD, count = 0;

	for (uint32_t method = 0; method < CANDIDATES; method++)
		if (method_serves(method, run->collective) && label_allows(run, method)) {
			forced = method;
			count++;
		}
	return count == 1 && label_is_overruled(run) ? forced : UNKNOWN_METHOD;
}

void label_run(struct run *run)
{
	if (run->collective == UNKNOWN_COLLECTIVE)
		run->collective = label_collective(run->file);
	if (run->is_ours || run->collective < 0)
		return;
	run->candidate = candidate_in(run->file);
	if (!candidate_is_method(run->candidate) && forced_method(run) != UNKNOWN_METHOD)
		run->candidate = forced_method(run);
	if (run->candidate == UNKNOWN_METHOD && run->source && !label_is_overruled(run))
		run->candidate = DEFAULT;
	if (run->candidate == DEFAULT && run->source == SOURCE_TURNED_OFF)
		run->candidate = LEAVE_TO_NCCL;
}
