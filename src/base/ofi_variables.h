/* The variables of aws-ofi-nccl that mean something here, each as a value of a WEFT_* setting. */
#ifndef WEFT_BASE_OFI_VARIABLES_H
#define WEFT_BASE_OFI_VARIABLES_H

#include <stdbool.h>

#define OFI_PREFIX "OFI_NCCL_"

enum { OFI_NUMBER_SIZE = 24 };

struct ofi_variable {
	const char *name, *setting;
	/*
	 * Returns the setting's value, which may lie in `number`; "" to leave the setting alone, or
	 * NULL if the text is bad. A number past weft's limit becomes the limit: the script that
	 * holds it must go on working.
	 */
	const char *(*translate)(const char *text, char number[OFI_NUMBER_SIZE]);
	const char *accepted;
};

/* Ends with an empty row. Of two rows for one setting, the first that gives a value counts. */
extern const struct ofi_variable ofi_variables[];

bool ofi_variable_governs(const char *name, const char *setting);

#endif
