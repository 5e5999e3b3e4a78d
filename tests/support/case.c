#include "support/case.h"

#include <rdma/fabric.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/gpu.h"
#include "support/log.h"
#include "support/rig.h"

static int64_t accepted_misuses;

void case_accept_misuses(void)
{
	accepted_misuses = rig_count("misuses");
}

static void check_no_complaints(void)
{
	log_check_no_warnings();
	if (rig_is_present())
		CHECK_INT(rig_count("misuses"), ==, accepted_misuses);
}

void case_begin(void)
{
	resources_mark();
	gpu_enter();
}

void case_check_clean(void)
{
	check_no_complaints();
	resources_check(&setup.kept_by_libfabric);
}

void case_end(void)
{
	case_check_clean();
	exit(0); /* LeakSanitizer runs now. */
}

void case_end_with_leftovers(void)
{
	check_no_complaints();
	_exit(0);
}

void case_end_after_unanswered_sends(void)
{
	bool left_open = log_take_warnings("left open");

	log_take_warnings("");
	if (!left_open)
		case_end();
	CHECK(setup_has(ON_EFA_FULL) && fi_version() < FI_VERSION(2, 6));
	case_end_with_leftovers();
}
