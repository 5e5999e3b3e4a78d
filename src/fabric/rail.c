#include "fabric/rail.h"

#include <limits.h>
#include <rdma/fi_domain.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "fabric/errors.h"
#include "fabric/headers.h"

enum { UNKNOWN_SPEED = 10000 };

static void describe_nic(struct rail *rail, const struct fid_nic *nic)
{
	if (nic->device_attr && nic->device_attr->name)
		snprintf(rail->name, sizeof(rail->name), "%s", nic->device_attr->name);
	if (nic->link_attr && nic->link_attr->speed >= 1000000)
		rail->speed = (int)(nic->link_attr->speed / 1000000);
	if (nic->bus_attr && nic->bus_attr->bus_type == FI_BUS_PCI) {
		const struct fi_pci_attr *pci = &nic->bus_attr->attr.pci;

		snprintf(rail->pci_address, sizeof(rail->pci_address), "%04x:%02x:%02x.%x",
			 pci->domain_id, pci->bus_id, pci->device_id, pci->function_id);
	}
}

static bool is_pci_address(const char *text)
{
	return strlen(text) == strlen("0000:00:00.0") && text[4] == ':' && text[7] == ':' &&
	       text[10] == '.';
}

/* tcp tells only the interface's name. */
static void describe_interface(struct rail *rail)
{
	char path[PATH_MAX], device[PATH_MAX], line[32];
	uint64_t speed;

	snprintf(path, sizeof(path), "/sys/class/net/%s/speed", rail->name);
	if (text_read_line(path, line, sizeof(line)) && parse_number(line, &speed) && speed &&
	    speed < INT_MAX)
		rail->speed = (int)speed;

	snprintf(path, sizeof(path), "/sys/class/net/%s/device", rail->name);
	if (!realpath(path, device))
		return;
	for (char *slash; (slash = strrchr(device, '/')); *slash = '\0')
		if (is_pci_address(slash + 1)) {
			snprintf(rail->pci_address, sizeof(rail->pci_address), "%.12s", slash + 1);
			return;
		}
}

void rail_init(struct rail *rail, const struct provider *provider, struct fi_info *info)
{
	*rail = (struct rail){
		.provider = provider,
		.info = info,
		.speed = UNKNOWN_SPEED,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	snprintf(rail->name, sizeof(rail->name), "%s", info->domain_attr->name);
	/*
	 * Takes the last lock out of polling. It guards only a queue's and an address vector's list
	 * of endpoints, and a lane is never polled while it opens or closes them. Hints cannot ask.
	 */
	if (provider->is_efa_direct)
		info->domain_attr->control_progress = FI_PROGRESS_CONTROL_UNIFIED;
	if (provider->is_software)
		describe_interface(rail);
	else if (info->nic)
		describe_nic(rail, info->nic);
}

int rail_close_object(struct rail *rail, struct fid *object, const char *what)
{
	int error = fi_close(object);

	if (error && !atomic_exchange(&rail->close_has_failed, true))
		log_warn("cannot close %s on %s: %s. The NIC may have failed: see dmesg. Teardown "
			 "goes on, and further such failures are not reported.",
			 what, rail->name, fabric_error_text(error));
	return error;
}

static int open_domain(struct rail *rail)
{
	int error = fi_fabric(rail->info->fabric_attr, &rail->fabric, NULL);

	if (error)
		return error;
	error = fi_domain(rail->fabric, rail->info, &rail->domain, NULL);
	if (error)
		rail_close_object(rail, &rail->fabric->fid, "the fabric");
	return error;
}

int rail_acquire(struct rail *rail)
{
	pthread_mutex_lock(&rail->lock);

	int error = rail->users ? 0 : open_domain(rail);

	rail->users += !error;
	pthread_mutex_unlock(&rail->lock);
	return error;
}

void rail_release(struct rail *rail)
{
	pthread_mutex_lock(&rail->lock);
	if (--rail->users == 0) {
		rail_close_object(rail, &rail->domain->fid, "the domain");
		rail_close_object(rail, &rail->fabric->fid, "the fabric");
	}
	pthread_mutex_unlock(&rail->lock);
}
