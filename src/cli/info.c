/* weft info: what the plugin's own discovery finds on this host. */
#include <stdio.h>

#include "cli/commands.h"
#include "cli/discovery.h"
#include "cli/json.h"
#include "cli/report_command.h"
#include "fabric/loader.h"

static const char *library_version(void)
{
	static char text[32];
	int version = fabric_library_version();

	snprintf(text, sizeof(text), "%d.%d", version / 100, version % 100);
	return text;
}

/* A software provider rules out no protocol only because it takes no GPU memory. */
static bool keeps_128_byte_order(const struct host *host)
{
	return !host->unsafe_protocols.unsafe && !host->provider.is_software;
}

static void write_device(struct json *json, const struct host *host, int index)
{
	const struct device *device = &host->devices[index];

	json_begin_object(json, NULL);
	json_integer(json, "index", index);
	json_string(json, "name", device->name);
	json_string(json, "provider", host->provider.name);
	json_string(json, "fabric", host->provider.fabric);
	json_string(json, "protocol", protocol_name(host->provider.protocol));
	json_integer(json, "speed_mbps", device->speed);
	json_optional_string(json, "pci_path", device->pci_path);
	json_begin_object(json, "memory");
	json_boolean(json, "host", true);
	json_boolean(json, "gpudirect", gpu_access_works(host->gpu_access));
	json_boolean(json, "dmabuf", host->gpu_access.by_dmabuf);
	json_end_object(json);
	json_boolean(json, "ordered_128_bytes", keeps_128_byte_order(host));
	json_begin_array(json, "rails");
	for (int i = 0; i < device->rail_count; i++) {
		const struct rail *rail = device->rails[i];

		json_begin_object(json, NULL);
		json_string(json, "name", rail->name);
		json_integer(json, "speed_mbps", rail->speed);
		json_optional_string(json, "pci_address", rail->pci_address);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

/* The host is NULL if discovery failed. */
static void print_json(const struct host *host)
{
	struct json json = { 0 };

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_string(&json, "libfabric", fabric_library_version() ? library_version() : NULL);
	json_optional_string(&json, "libfabric_path", fabric_library_path());
	json_string(&json, "problem", host ? NULL : discovery_text());
	json_begin_array(&json, "devices");
	for (int i = 0; host && i < host->device_count; i++)
		write_device(&json, host, i);
	json_end_array(&json);
	json_end_object(&json);
}

static void print_device(const struct device *device, int index)
{
	printf("\nDevice %d: %s, %g Gb/s\n", index, device->name, device->speed / 1000.0);
	if (device->pci_path[0])
		printf("  PCI path: %s\n", device->pci_path);
	for (int i = 0; i < device->rail_count; i++) {
		const struct rail *rail = device->rails[i];

		printf("  Rail %d:   %s, %g Gb/s%s%s\n", i, rail->name, rail->speed / 1000.0,
		       rail->pci_address[0] ? ", at " : "", rail->pci_address);
	}
}

static void print_text(const struct host *host)
{
	printf("%s on libfabric %s (%s)\n\n", PACKAGE_STRING, library_version(),
	       fabric_library_path());
	printf("Provider:       %s\n", host->provider.name);
	printf("Fabric:         %s\n", host->provider.fabric);
	printf("Protocol:       %s\n", protocol_name(host->provider.protocol));
	if (gpu_access_works(host->gpu_access))
		printf("Memory:         host, and GPUDirect %s\n",
		       host->gpu_access.by_dmabuf ? "by dma-buf"
						  : "by peer memory, without dma-buf");
	else
		printf("Memory:         host only: %s\n", host->gpu_access.reason);
	if (host->unsafe_protocols.unsafe)
		printf("128-byte order: no, so NCCL is kept to %s: %s\n",
		       host->unsafe_protocols.unsafe & ALLOWS_LL ? "Simple" : "LL and Simple",
		       host->unsafe_protocols.reason);
	else
		printf("128-byte order: %s\n", keeps_128_byte_order(host) ? "yes" : "not needed");
	for (int i = 0; i < host->device_count; i++)
		print_device(&host->devices[i], i);
}

static int describe_host(bool as_json)
{
	const struct host *host = discovery_run();

	if (as_json)
		print_json(host);
	else if (host)
		print_text(host);
	return host ? EXIT_SUCCESS : EXIT_FAILURE;
}

int info_command(int argc, char **argv)
{
	static const struct report_command command = {
		"weft info",
		"Shows the devices that the plugin would offer NCCL on this host, under the\n"
		"current FI_PROVIDER and WEFT_ settings. With none, it says why and exits 1.",
		describe_host,
	};

	return report_command_run(&command, argc, argv);
}
