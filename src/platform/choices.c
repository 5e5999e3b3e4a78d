#include "platform/choices.h"

#include <string.h>
#include <strings.h>

enum { ALL_COLLECTIVES = (1 << CHOICE_COLLECTIVES) - 1 };

static const char *const collectives[] = {
	"broadcast", "reduce", "allgather", "reducescatter", "allreduce", NULL,
};

static const char *const *const names_of[] = {
	[CHOICE_OF_PROTOCOLS] = (const char *const[]){ "ll", "ll128", "simple", NULL },
	[CHOICE_OF_ALGORITHMS] =
		(const char *const[]){ "tree", "ring", "collnetdirect", "collnetchain", "nvls",
				       "nvlstree", "pat", NULL },
};

static unsigned int all_of(const char *const *names)
{
	unsigned int bits = 0;

	while (*names++)
		bits = bits << 1 | 1;
	return bits;
}

/* 0 for an unknown word. NCCL forgives no space around it. */
static unsigned int bit_of(const char *const *names, const char *word, size_t length)
{
	for (unsigned int i = 0; names[i]; i++)
		if (strlen(names[i]) == length && !strncasecmp(word, names[i], length))
			return 1u << i;
	return 0;
}

static bool read_list(const char *const *names, const char *list, uint8_t *allowed)
{
	bool excludes = *list == '^', is_valid = true;
	unsigned int listed = 0;

	for (list += excludes; !strchr(":;", *(list += strspn(list, ",")));) {
		size_t length = strcspn(list, ",:;");
		unsigned int bit = bit_of(names, list, length);

		is_valid &= bit != 0;
		listed |= bit;
		list += length;
	}
	*allowed = (uint8_t)(excludes ? all_of(names) & ~listed : listed);
	return is_valid;
}

static bool read_part(const char *const *names, const char *part, bool is_first,
		      struct choices *choices)
{
	size_t length = strcspn(part, ":;");
	bool has_prefix = part[length] == ':';
	unsigned int named = has_prefix ? bit_of(collectives, part, length) : ALL_COLLECTIVES;
	const char *list = has_prefix ? part + length + 1 : part;
	uint8_t allowed;
	bool is_valid = read_list(names, list, &allowed);

	for (int i = 0; i < CHOICE_COLLECTIVES; i++)
		if (named >> i & 1)
			choices->allowed[i] = allowed;
	choices->named |= named;
	return is_valid && named && (has_prefix ? !strchr(":;", *list) : is_first);
}

bool choices_parse(enum choice_kind kind, const char *value, struct choices *choices)
{
	bool is_valid = true;

	memset(choices->allowed, (int)all_of(names_of[kind]), sizeof(choices->allowed));
	choices->named = 0;
	for (const char *part = value; part && *(part += strspn(part, ";"));
	     part += strcspn(part, ";"))
		is_valid &= read_part(names_of[kind], part, part == value, choices);
	return is_valid;
}

/* Each list is followed by a semicolon. One that allows nothing has to exclude everything. */
static char *write_list(const char *const *names, unsigned int allowed, char *end)
{
	if (!allowed)
		*end++ = '^';
	for (unsigned int i = 0; names[i]; i++)
		if (!allowed || allowed >> i & 1)
			end = stpcpy(stpcpy(end, names[i]), ",");
	end[-1] = ';';
	return end;
}

void choices_format(enum choice_kind kind, const struct choices *choices,
		    char value[CHOICE_TEXT_SIZE])
{
	bool names_all = choices->named == ALL_COLLECTIVES;
	char *end = names_all ? write_list(names_of[kind], choices->allowed[0], value) : value;

	for (int i = 0; i < CHOICE_COLLECTIVES; i++)
		if (names_all ? choices->allowed[i] != choices->allowed[0]
			      : choices->named >> i & 1)
			end = write_list(names_of[kind], choices->allowed[i],
					 stpcpy(stpcpy(end, collectives[i]), ":"));
	end[end > value ? -1 : 0] = '\0';
}
