/* weft topo: how the plugin groups the NICs of this host, or of a captured one. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/discovery.h"
#include "cli/topo_report.h"
#include "host/grouping.h"
#include "topo/capture.h"
#include "topo/nccl_xml.h"
#include "topo/shortfall.h"

#define SEPARATORS ", \t\r\n"

struct request {
	const char *capture, *instance, *nics;
	bool as_json, as_nccl;
};

static int survey_host(struct topo_report *report)
{
	const struct host *host = discovery_run();
	struct layout *layout = &report->layout;
	hwloc_topology_t topology;

	if (!topology_load(&topology, NULL))
		return errno == ELIBACC ? -1 : fail("hwloc cannot read the PCI tree: %m");
	layout->topology = topology;
	if (!host) {
		instance_read_name(report->instance_name, sizeof(report->instance_name));
		report->problem = discovery_text();
		return 0;
	}
	snprintf(report->instance_name, sizeof(report->instance_name), "%s", host->instance_name);
	if (!devices_lay_out(host, topology, layout) ||
	    !nccl_xml_make(layout, &report->nccl_topology))
		return fail("out of memory");
	return 0;
}

static bool is_called(const char *name, const char *word, size_t length)
{
	return strlen(name) == length && !strncasecmp(name, word, length);
}

/* Moves the NICs that the list names to the front, and forgets the others. */
static int keep_only(struct layout *layout, const char *list)
{
	int kept = 0;

	for (size_t length; *(list += strspn(list, SEPARATORS)); list += length) {
		int i = 0;

		length = strcspn(list, SEPARATORS);
		while (i < layout->nic_count && !is_called(layout->nics[i].name, list, length) &&
		       !is_called(layout->nics[i].pci_address, list, length))
			i++;
		if (i == layout->nic_count)
			return fail(
				"the capture has no NIC '%.*s'. Without --nics, all are listed.",
				(int)length, list);
		if (i < kept)
			continue;

		struct nic nic = layout->nics[i];

		layout->nics[i] = layout->nics[kept];
		layout->nics[kept++] = nic;
	}
	layout->nic_count = kept;
	return 0;
}

static void choose_instance(struct topo_report *report, const char *given)
{
	struct layout *layout = &report->layout;
	char *name = report->instance_name;

	snprintf(name, sizeof(report->instance_name), "%s",
		 given ? given : capture_instance_name(layout->topology));
	if (given)
		text_to_lower_case(name);
	text_mask_controls(name);
	layout->instance = instance_named(name);
	if (!name[0] && topology_has_efa_card(layout->topology))
		complain(
			"the capture does not name its instance type, which can change the result. "
			"Give it with --instance.");
	else if (given && !layout->instance->gpus)
		complain("weft knows no layout for '%s', and goes by the PCI tree alone.", name);
}

static void pass_on_warning(enum log_level level, const char *file, int line, const char *text)
{
	if (level == LOG_WARNING)
		complain("warning: %s", text);
}

static int survey_capture(struct topo_report *report, const struct request *request)
{
	struct layout *layout = &report->layout;
	hwloc_topology_t topology;
	const char *problem = capture_load(&topology, request->capture);

	if (problem)
		return fail("cannot read %s: %s. To make a capture: lstopo --whole-io FILE.xml",
			    request->capture, problem);
	layout->topology = topology;
	layout->max_rails = MAX_RAILS;
	choose_instance(report, request->instance);
	if (!capture_list_nics(layout))
		return fail("out of memory");
	if (request->nics && keep_only(layout, request->nics))
		return -1;
	log_set_sink(pass_on_warning);
	if (!groups_form(layout) || !nccl_xml_make(layout, &report->nccl_topology))
		return fail("out of memory");
	shortfall_report(layout);
	if (!layout->group_count) {
		report->problem =
			"the capture has no EFA, Slingshot or RDMA NIC that weft would use.";
		complain("no usable device: %s", report->problem);
	}
	return 0;
}

static void print_report(const struct topo_report *report, const struct request *request)
{
	if (request->as_json) {
		topo_report_json(report);
	} else if (!request->as_nccl) {
		topo_report_draw(report);
	} else if (report->nccl_topology) {
		fputs(report->nccl_topology, stdout);
	} else if (!report->problem) {
		complain("weft makes no topology file for this machine. This one changes nothing.");
		puts("<system version=\"1\">\n</system>");
	}
}

static int show(const struct request *request)
{
	struct topo_report report = { 0 };
	int error = request->capture ? survey_capture(&report, request) : survey_host(&report);

	if (!error)
		print_report(&report, request);
	free(report.nccl_topology);
	free(report.layout.groups);
	free(report.layout.nics);
	if (report.layout.topology)
		hwloc_topology_destroy(report.layout.topology);
	return error || report.problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void print_help(void)
{
	puts("Usage: weft topo [--json | --nccl] [--xml FILE [--instance TYPE] [--nics LIST]]\n"
	     "\n"
	     "Draws this host's GPUs, PCI switches and NICs, and the devices that the plugin\n"
	     "makes of them under the current FI_PROVIDER and WEFT_ settings. With none, it\n"
	     "exits 1.\n"
	     "\n"
	     "  --json           print the report as JSON\n"
	     "  --nccl           print the topology file that the plugin hands NCCL\n"
	     "  --xml FILE       show another machine, from its lstopo --whole-io FILE.xml\n"
	     "  --instance TYPE  that machine's instance type, such as p5.48xlarge\n"
	     "  --nics LIST      as in a container with only these NICs, by name or PCI address");
}

static int check_request(const struct request *request)
{
	if (request->as_json && request->as_nccl)
		return fail("give --json or --nccl, not both");
	if (!request->capture && (request->instance || request->nics))
		return fail("%s needs --xml", request->nics ? "--nics" : "--instance");
	return 0;
}

int topo_command(int argc, char **argv)
{
	enum { OPTION_JSON = 256, OPTION_NCCL, OPTION_XML, OPTION_INSTANCE, OPTION_NICS };
	static const struct option options[] = {
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "nccl", no_argument, NULL, OPTION_NCCL },
		{ "xml", required_argument, NULL, OPTION_XML },
		{ "instance", required_argument, NULL, OPTION_INSTANCE },
		{ "nics", required_argument, NULL, OPTION_NICS },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { 0 };

	for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
		switch (option) {
		case OPTION_JSON:
			request.as_json = true;
			break;
		case OPTION_NCCL:
			request.as_nccl = true;
			break;
		case OPTION_XML:
			request.capture = optarg;
			break;
		case OPTION_INSTANCE:
			request.instance = optarg;
			break;
		case OPTION_NICS:
			request.nics = optarg;
			break;
		case 'h':
			print_help();
			return EXIT_SUCCESS;
		default:
			complain_of_option(option, argv);
			return usage_error("weft topo");
		}
	}
	if (optind < argc)
		complain("unexpected argument %s", argv[optind]);
	else if (!check_request(&request))
		return show(&request);
	return usage_error("weft topo");
}
