#include "platform/choices.h"

#include <string.h>

#include "base/macros.h"
#include "unit/unit.h"

static bool means(enum choice_kind kind, const char *value, const char *expected)
{
	struct choices choices;
	char text[CHOICE_TEXT_SIZE];
	bool is_valid = choices_parse(kind, value, &choices);

	choices_format(kind, &choices, text);
	return is_valid && !strcmp(text, expected);
}

UNIT_TEST(spellings_of_one_choice_have_one_meaning)
{
	EXPECT(means(CHOICE_OF_PROTOCOLS, NULL, ""));
	EXPECT(means(CHOICE_OF_PROTOCOLS, "", ""));
	EXPECT(means(CHOICE_OF_PROTOCOLS, "Simple", "simple"));
	EXPECT(means(CHOICE_OF_PROTOCOLS, "^LL128,ll", "simple"));
	EXPECT(means(CHOICE_OF_PROTOCOLS, ",simple,,;;AllReduce:^ll,LL128;", "simple"));
	EXPECT(means(CHOICE_OF_PROTOCOLS, "^LL128", "ll,simple"));
	EXPECT(means(CHOICE_OF_PROTOCOLS, ",", "^ll,ll128,simple"));
	EXPECT(means(CHOICE_OF_ALGORITHMS, "allreduce:Tree", "allreduce:tree"));
	EXPECT(means(CHOICE_OF_ALGORITHMS, "Ring;reduce:PAT;reduce:tree", "ring;reduce:tree"));
	EXPECT(means(CHOICE_OF_ALGORITHMS, "^NVLS,CollNetDirect,CollNetChain",
		     "tree,ring,nvlstree,pat"));
}

UNIT_TEST(choice_that_nccl_refuses_is_not_valid)
{
	static const char *const values[] = {
		"fast", "simple, ll", "simple;ll", ";simple", "allreduce:", "send:ll", ":ll",
	};
	struct choices choices;

	for (size_t i = 0; i < LENGTH(values); i++)
		EXPECT(!choices_parse(CHOICE_OF_PROTOCOLS, values[i], &choices));
	choices_parse(CHOICE_OF_PROTOCOLS, "^LL, LL128", &choices);
	EXPECT(choices.allowed[0] == (ALLOWS_LL128 | ALLOWS_SIMPLE));
}

UNIT_TEST(longest_choice_fits_its_text)
{
	const struct choices choices = { { 0x7f, 0, 0, 0, 0 }, 0x1f };
	char text[2 * CHOICE_TEXT_SIZE];

	choices_format(CHOICE_OF_ALGORITHMS, &choices, text);
	EXPECT(strlen(text) + strlen("broadcast:^") < CHOICE_TEXT_SIZE);
}
