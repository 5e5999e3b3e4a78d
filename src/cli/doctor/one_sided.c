#include "cli/doctor/one_sided.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/doctor/report.h"
#include "cli/doctor/stage.h"
#include "memory/cpu_view.h"

/* The way depends on the drivers, which all GPUs of a host share. */
enum { TRIED_GPU = 0 };

static size_t shared_length(const char *a, const char *b)
{
	size_t length = 0;

	for (size_t i = 0; a[i] && a[i] == b[i]; i++)
		if (a[i] == '/')
			length = i;
	return length;
}

/* A NIC may be unable to read a GPU that is far from it. */
static struct device *nearest_device(const struct host *host)
{
	struct device *nearest = host->devices;
	char address[16], link[64], path[PATH_MAX];

	if (!gpu_pci_address(TRIED_GPU, address, sizeof(address)))
		return nearest;
	text_to_lower_case(address);
	snprintf(link, sizeof(link), "/sys/bus/pci/devices/%s", address);
	if (!realpath(link, path))
		return nearest;
	for (int i = 1; i < host->device_count; i++)
		if (shared_length(host->devices[i].pci_path, path) >
		    shared_length(nearest->pci_path, path))
			nearest = &host->devices[i];
	return nearest;
}

static void take_finding(enum finding finding, const char *seen)
{
	report_add(finding, "%s", seen);
}

/* A rail that does not open has failed in loopback already, and the way then stays unknown. */
static void find_way(struct device *device)
{
	int acquired = 0;

	while (acquired < device->rail_count && !rail_acquire(device->rails[acquired]))
		acquired++;
	if (acquired == device->rail_count) {
		finding_set_observer(take_finding);
		REPORT_SET(signal_way, signal_way_name(cpu_view_way(&device->regions,
								    device->settings, TRIED_GPU)));
		REPORT_SET(ways_passed_over, device->regions.signals.passed_over);
		finding_set_observer(NULL);
	}
	while (acquired)
		rail_release(device->rails[--acquired]);
}

void one_sided_check(const struct host *host)
{
	const char *obstacle = host_why_no_rma(host);

	report->offers_one_sided = !obstacle;
	REPORT_SET(why_no_one_sided, obstacle ? obstacle : "");
	if (obstacle || !gpu_access_works(host->gpu_access))
		return;
	stage_begin("mapping GPU memory for signals");
	find_way(nearest_device(host));
}
