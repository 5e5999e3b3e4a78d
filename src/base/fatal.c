#include "base/fatal.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

static atomic_bool ends_process;

void fatal_set_exit(bool exits)
{
	atomic_store(&ends_process, exits);
}

void fatal_error(void)
{
	if (!atomic_load(&ends_process))
		return;
	/* NCCL shows no warning unless NCCL_DEBUG is set. */
	dprintf(STDERR_FILENO, "NET/weft: process %d on %s ends (WEFT_EXIT_ON_ERROR): %s\n",
		(int)getpid(), text_of_host().text, log_last_warning());
	/* Exit handlers would wait for the GPU, and for locks that this thread holds. */
	_exit(EXIT_FAILURE);
}
