#include "cli/tune/nccl_log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "cli/tune/label.h"

#define DIGITS "0123456789"

static const char *after(const char *text, const char *mark)
{
	const char *found = strstr(text, mark);

	return found ? found + strlen(mark) : NULL;
}

static void copy_word(char *word, size_t size, const char *text)
{
	snprintf(word, size, "%.*s", (int)strcspn(text, " \t"), text);
}

/* NCCL 2.21 to 2.23 log numbers, and later releases names. */
static void read_choice(struct run *run, const char *message, const char *arrow)
{
	const char *digits = arrow;
	char algorithm[24], protocol[24];

	while (digits > message && strchr(DIGITS, digits[-1]))
		digits--;
	if (sscanf(arrow, " Bytes -> Algo %23s proto %23s", algorithm, protocol) != 2)
		return;

	struct choice choice = { strtoull(digits, NULL, 10), UNKNOWN_METHOD, false };

	if (!strchr(DIGITS, *algorithm)) {
		choice.method = label_method(algorithm, protocol);
		choice.counts_one_rank = true;
	} else if (!algorithm[1] && *protocol >= '0' && *protocol <= '0' + SIMPLE) {
		choice.method = method_of(*algorithm - '0', *protocol - '0');
	}
	if (!candidate_is_method(choice.method))
		choice.method = UNKNOWN_METHOD;
	run_add_choice(run, choice);
	if (run->collective == UNKNOWN_COLLECTIVE)
		run->collective = label_collective(message);
}

static void note_source(struct run *run, enum source source, uint32_t hash)
{
	if (run->source && (run->source != source || run->hash != hash))
		run->hosts_differ = true;
	run->source = source;
	run->hash = hash;
}

/* The text is: TYPE" (SOURCE, hash HEX). A launcher may have cut it short. */
static void read_tables(struct run *run, const char *text)
{
	const char *source = strstr(text, "\" ("), *hash = after(text, ", hash ");

	if (!source || !hash || strspn(hash, DIGITS "abcdef") != 8 || hash[8] != ')')
		return;
	instances_add(run->instances, text, source - text);
	note_source(run, strstr(source, "\" (built in, ") ? SOURCE_BUILT_IN : SOURCE_FILE,
		    strtoul(hash, NULL, 16));
}

static void read_plugin(struct run *run, const char *message)
{
	static const struct {
		const char *reason;
		enum source source;
	} idle[] = {
		{ "every choice to NCCL: its built-in tables are for EFA", SOURCE_NOT_EFA },
		{ "every choice to NCCL: the rails are limited", SOURCE_FEW_RAILS },
		{ "every choice to NCCL: it is turned off", SOURCE_TURNED_OFF },
	};
	const char *text;

	run->names_weft = true;
	if ((text = after(message, " for instance type \"")))
		read_tables(run, text);
	/* This warning shows at every level of logging, and NCCL's own line does not. */
	if ((text = after(message, "weft sets NCCL_PROTO=")))
		copy_word(run->protocols, sizeof(run->protocols), text);
	for (size_t i = 0; i < LENGTH(idle); i++)
		if (strstr(message, idle[i].reason))
			note_source(run, idle[i].source, 0);
}

static void read_shape(struct nccl_log *log, const char *text)
{
	const char *nodes = after(text, " nNodes ");

	if (log->nodes || !nodes || !strstr(nodes, " localRanks "))
		return;
	log->ranks = strtoul(text, NULL, 10);
	log->nodes = strtoul(nodes, NULL, 10);
}

static void read_message(struct nccl_log *log, struct run *run, const char *message)
{
	const char *text;

	if ((text = strstr(message, " Bytes -> Algo ")))
		read_choice(run, message, text);
	else if ((text = after(message, "NET/weft: ")))
		read_plugin(run, text);
	else if ((text = after(message, " nRanks ")))
		read_shape(log, text);
	else if ((text = after(message, "NCCL_ALGO set by environment to ")))
		copy_word(run->algorithms, sizeof(run->algorithms), text);
	else if ((text = after(message, "NCCL_PROTO set by environment to ")))
		copy_word(run->protocols, sizeof(run->protocols), text);
	else if (strstr(message, "Using network "))
		run->names_network = true;
}

void nccl_log_note_complaint(struct run *run, const char *text)
{
	if (*run->complaint)
		return;
	snprintf(run->complaint, sizeof(run->complaint), "%s", text + strspn(text, " \t"));
	text_mask_controls(run->complaint);
}

/* A message starts with "HOST:PID:TID [DEVICE]". This is the colon after the host, or NULL. */
static char *find_process(char *line)
{
	for (char *colon = strchr(line, ':'); colon; colon = strchr(colon + 1, ':')) {
		const char *second = colon + 1 + strspn(colon + 1, DIGITS);

		if (second > colon + 1 && *second == ':' &&
		    !strncmp(second + 1 + strspn(second + 1, DIGITS), " [", 2))
			return colon;
	}
	return NULL;
}

/* The length of the cell that a word starts with. An operation's name is not needed, and has 0. */
static size_t cell_length(const char *word)
{
	static const char *const names[] = { "N/A",    "float", "half",  "bfloat16",
					     "double", "int8",  "uint8", "int32",
					     "uint32", "int64", "uint64" };
	size_t sign = *word == '-';

	for (size_t i = 0; i < LENGTH(names); i++)
		if (!strncmp(word, names[i], strlen(names[i])))
			return strlen(names[i]);
	return sign + strspn(word + sign, "." DIGITS);
}

/* Nothing parts a row's last cell from the host's name, unless a time stamp or a tag does. */
static void cut_at_host(char *line, char *colon)
{
	char *word = colon;

	while (word > line && word[-1] != ' ')
		word--;
	word[word - line >= 2 && word[-2] == ']' ? 0 : cell_length(word)] = '\0';
}

bool nccl_log_take(struct nccl_log *log, struct run *run, char *line)
{
	const char *warning = after(line, "NCCL WARN ");
	const char *message = warning ?: after(line, "NCCL INFO ") ?: strstr(line, "NET/weft: ");

	if (!message)
		return false;
	read_message(log, run, message);
	if (warning)
		nccl_log_note_complaint(run, warning);

	char *colon = find_process(line);

	if (colon && colon < message)
		cut_at_host(line, colon);
	else
		*line = '\0';
	return true;
}
