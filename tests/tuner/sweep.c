/* The fault sweep's scenario for a site's file and a communicator's plan. */
#include "sweep/sweep.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "nccl/tuner.h"
#include "support/suite.h"
#include "sweep/trial.h"

extern struct nccl_tuner_v4 ncclTunerPlugin_v4;

static void start_tuner(void)
{
	void *context;

	faults_begin();
	trial_init(SENDER, NEWEST_VERSION);
	if (AS(SENDER, ncclTunerPlugin_v4.init(2, 2, log_capture, &context)))
		CHECK(!context && log_take_warnings("cannot start the tuner"));
	else
		CHECK(context || outcome->failed_call);
	CHECK_OK(AS(SENDER, ncclTunerPlugin_v4.finalize(context)));
}

TEST_CASE(starting_the_tuner_survives_any_fault, ON_TCP | IN_WRITE)
{
	char path[] = "/tmp/weft-XXXXXX";
	int fd = mkstemp(path);

	CHECK(dprintf(fd, "version 1\nmethods reduce\nnodes ring/ll\n2 max\n") > 0);
	close(fd);
	setting("WEFT_TUNER_FILE", path);
	sweep_from_first_init(start_tuner);
	unlink(path);
}
