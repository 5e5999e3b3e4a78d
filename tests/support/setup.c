#include "support/setup.h"

#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/abi.h"
#include "support/check.h"
#include "support/gpu.h"
#include "support/process.h"
#include "support/provider_pools.h"
#include "support/rig.h"

#if HAVE_CUDA
#define BUILT_FOR_DMABUF true
#else
#define BUILT_FOR_DMABUF false
#endif

struct setup setup;

static bool is_set_to(const char *name, const char *value)
{
	const char *text = getenv(name);

	return text && !strcmp(text, value);
}

static int count_in(const char *name)
{
	const char *text = getenv(name);
	int count = text ? (int)strtol(text, NULL, 10) : 1;

	return count > 0 ? count : 1;
}

static bool provider_offers(uint64_t capabilities)
{
	struct fi_info *hints = fi_allocinfo(), *found = NULL;

	CHECK(hints);
	hints->caps = FI_MSG | capabilities;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_HMEM;
	if (setup_has(ON_CXI)) {
		hints->domain_attr->mr_mode |= FI_MR_ENDPOINT;
		hints->fabric_attr->prov_name = strdup("cxi");
	}

	int error = fi_getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), NULL, NULL, 0, hints,
			       &found);
	fi_freeinfo(found);
	fi_freeinfo(hints);
	return !error;
}

static void read_rig_environment(void)
{
	bool writes = setup_has(IN_WRITE);

	setup.features |= ON_RIG;
	setup.features |= writes && fi_version() >= FI_VERSION(2, 1) ? ON_EFA_DIRECT : ON_EFA_FULL;
	if (getenv("SOFTEFA_MODEL") && !is_set_to("SOFTEFA_MODEL", "p5en"))
		setup.features |= WITH_ORDER_PROBE;
	if (writes)
		setup.rails = count_in("SOFTEFA_NICS") / count_in("SOFTEFA_GPUS");
	if (setup.rails > 1)
		setup.features |= WITH_RAILS;
	if (count_in("SOFTEFA_NICS") > setup.rails)
		setup.features |= WITH_DEVICES;
}

static void read_environment(void)
{
	bool rig = rig_is_present();

	CHECK_OK(setenv("FI_PROVIDER", rig ? "efa" : "tcp", false));
	CHECK_OK(setenv("FI_TCP_IFACE", "lo", false));
	CHECK_OK(unsetenv("NCCL_PROTO"));
	CHECK_OK(unsetenv("NCCL_BUFFSIZE"));
	setting("WEFT_EXPECT_GPUDIRECT", "0"); /* Many configurations and cases do without. */

	bool cxi = is_set_to("FI_PROVIDER", "cxi");
	bool tagged =
		cxi || is_set_to("WEFT_PROTOCOL", "tagged") ||
		(rig && is_set_to("SOFTEFA_MODEL", "p4d") && !is_set_to("WEFT_PROTOCOL", "write"));
	setup.rails = 1;
	setup.features = (tagged ? IN_TAGGED : IN_WRITE) | (cxi ? ON_CXI : OFF_CXI);
	/* ThreadSanitizer keeps a shadow several times the size of the message. */
	if (is_set_to("TEST_GIBIBYTE", "1") && !dlsym(RTLD_DEFAULT, "__tsan_init"))
		setup.features |= WITH_GIBIBYTE;
	if (is_set_to("TEST_LONG", "1"))
		setup.features |= WITH_TIME;
	setup.features |= is_set_to("WEFT_FAILOVER", "1") ? WITH_FAILOVER : WITHOUT_FAILOVER;
	if (is_set_to("FI_PROVIDER", "tcp"))
		setup.features |= ON_TCP;
	else if (rig && !cxi)
		read_rig_environment();
	if (setup_has(IN_WRITE) && !setup_has(ON_EFA_FULL))
		setup.features |= WITH_EAGER_SENDS;
}

static bool ask_libfabric(struct setup *answer)
{
	resources_mark();
	gpu_enter();
	if (!provider_offers(0))
		return false;
	*answer = setup;
	if (BUILT_FOR_DMABUF && (setup_has(ON_RIG) || setup_has(ON_CXI)) &&
	    provider_offers(FI_HMEM | (setup_has(IN_TAGGED) ? FI_TAGGED : 0)))
		answer->features |= WITH_GPU;
	answer->kept_by_libfabric = resources_since_mark();
	return true;
}

bool setup_detect(void)
{
	struct setup *answer = mmap(NULL, sizeof(*answer), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(answer != MAP_FAILED);
	read_environment();
	provider_pools_make_cheap();

	pid_t child = process_fork();
	if (!child)
		_exit(!ask_libfabric(answer));

	bool found = process_wait(child) == 0;
	setup = *answer;
	munmap(answer, sizeof(*answer));
	return found;
}

bool setup_has(unsigned int features)
{
	return (setup.features & features) == features;
}

int setup_memory(void)
{
	return setup_has(WITH_GPU) ? MEMORY_GPU : MEMORY_HOST;
}

void setting(const char *name, const char *value)
{
	CHECK_OK(setenv(name, value, true));
}

void setting_number(const char *name, long value)
{
	char text[24];

	snprintf(text, sizeof(text), "%ld", value);
	setting(name, text);
}
