#include "nccl/placeholder.h"

#include <stdatomic.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"

static const struct device device = { .name = "unusable", .speed = 10000 };
static char cause[LOG_MAX_TEXT];
static _Atomic(enum status) refusal;

void placeholder_install(enum status status)
{
	snprintf(cause, sizeof(cause), "%s", log_last_warning());
	atomic_store(&refusal, status);
	log_note("no NIC is usable, so this job will stop if it needs the network.");
}

const struct device *placeholder_device(void)
{
	return atomic_load(&refusal) ? &device : NULL;
}

enum status placeholder_refuse(void)
{
	log_warn("this job needs the network, which is unusable on %s: %.640s To go on over NCCL's "
		 "own, much slower network, set WEFT_FALLBACK=1 and leave NCCL_NET unset, on all "
		 "ranks.",
		 text_of_host().text, cause);
	return atomic_load(&refusal);
}
