#include "base/findings.h"

#include <stdarg.h>
#include <stdio.h>

#define NOTE(id, fix)                  \
	{                              \
		id, SEVERITY_NOTE, fix \
	}
#define WARNING(id, fix)                  \
	{                                 \
		id, SEVERITY_WARNING, fix \
	}
#define ERROR(id, fix)                  \
	{                               \
		id, SEVERITY_ERROR, fix \
	}

#define GRANT_DEVICES \
	"(Docker: --device /dev/infiniband; Kubernetes: request vpc.amazonaws.com/efa)."
#define USE_AWS_LIBFABRIC \
	"the EFA installer's has it: put /opt/amazon/efa/lib first in LD_LIBRARY_PATH."
#define DO_WITHOUT " WEFT_EXPECT_GPUDIRECT=0 does without."
#define MAKE_ALIKE "use one instance type, one image and the same variables on all hosts."

const struct finding_kind finding_kinds[FINDING_COUNT] = {
	[FINDING_NCCL_NOT_FOUND] = NOTE(
		"nccl-not-found",
		"name the job's NCCL with --nccl. PyTorch's is in site-packages/nvidia/nccl/lib."),
	[FINDING_NCCL_UNUSABLE] =
		ERROR("nccl-unusable", "use the libnccl.so.2 of NCCL 2.13 or newer."),
	[FINDING_NCCL_HIDES_ERRORS] = NOTE(
		"nccl-hides-errors",
		"unset WEFT_EXIT_ON_ERROR and OFI_NCCL_ABORT_ON_ERROR, or use NCCL 2.28 or newer."),
	[FINDING_NCCL_FORGETS_PLUGIN] =
		WARNING("nccl-forgets-plugin", "install weft with its nccl-net-weft directory, or "
					       "set NCCL_NET_PLUGIN_REF_COUNT=1."),
	[FINDING_NCCL_TAKES_NO_PATH] = ERROR(
		"nccl-takes-no-path",
		"set NCCL_NET_PLUGIN=weft, and put the plugin's directory in LD_LIBRARY_PATH."),
	[FINDING_PLUGIN_NOT_FOUND] = ERROR(
		"plugin-not-found",
		"set NCCL_NET_PLUGIN=weft, and put the plugin's directory in LD_LIBRARY_PATH."),
	[FINDING_OTHER_PLUGIN] = ERROR("other-plugin", "set NCCL_NET_PLUGIN=weft."),
	[FINDING_OTHER_NETWORK] = ERROR("other-network", "unset NCCL_NET, or set it to weft."),
	[FINDING_DISPLACED] =
		NOTE("displaced", "unless you mean that, unset the variable or remove the file."),

	[FINDING_NO_RDMA_DEVICE] =
		ERROR("no-rdma-device", "load the driver on the host with modprobe efa. If it is "
					"loaded, dmesg says why it gave up the card."),
	[FINDING_NOT_GRANTED] = ERROR(
		"not-granted", "load the efa kernel module, and grant the devices " GRANT_DEVICES),
	[FINDING_PARTLY_GRANTED] =
		NOTE("partly-granted",
		     "if the job should have the whole host, grant every device " GRANT_DEVICES),
	[FINDING_NODE_DENIED] = ERROR("node-denied", "give this user read and write access to it."),
	[FINDING_VERBS_UNUSABLE] =
		ERROR("verbs-unusable",
		      "install rdma-core with its efa driver (Debian: ibverbs-providers), in the "
		      "container too. If it is there, see dmesg."),
	[FINDING_PORT_DOWN] = ERROR(
		"port-down",
		"see dmesg. If the port stays down, stop and start the instance, or replace it."),

	[FINDING_NO_EFA_PROVIDER] =
		ERROR("no-efa-provider", "use a libfabric with that provider; " USE_AWS_LIBFABRIC),
	[FINDING_NIC_NOT_LISTED] =
		ERROR("nic-not-listed",
		      "check that fi_info lists one, with the libfabric that the job loads; "
		      "FI_LOG_LEVEL=warn says why not. In a container, check ulimit -l too."),
	[FINDING_NO_SUCH_PROVIDER] = ERROR(
		"no-such-provider", "check that fi_info lists the provider, or unset FI_PROVIDER."),
	[FINDING_NO_NIC] = ERROR("no-nic", "launch the instance with EFA, or set FI_PROVIDER=tcp, "
					   "which needs no special hardware."),
	[FINDING_NIC_UNUSABLE] = ERROR("nic-unusable", "see dmesg, or run with FI_LOG_LEVEL=warn."),
	[FINDING_OLD_LIBFABRIC] = WARNING(
		"old-libfabric", "use libfabric 2.1 or newer, as a current EFA installer brings."),
	[FINDING_NO_LIBFABRIC] = ERROR(
		"no-libfabric",
		"on EFA, run AWS's EFA installer, also in a container's image. Elsewhere install "
		"libfabric 1.17 or newer, or put its directory on LD_LIBRARY_PATH."),
	[FINDING_NO_HWLOC] =
		ERROR("no-hwloc", "install hwloc 2.1 or newer: the package libhwloc15, or "
				  "hwloc-libs."),

	[FINDING_MISSING_NICS] =
		WARNING("missing-nics",
			"attach every NIC at launch, give a container all NICs of its GPUs, and "
			"see dmesg for one that failed. weft topo shows which are missing."),
	[FINDING_GPU_WITHOUT_NIC] =
		WARNING("gpu-without-nic",
			"give the job the NICs on that GPU's PCI switch. weft topo shows them."),
	[FINDING_NO_CUDA] = ERROR(
		"no-cuda", "check that nvidia-smi works and that the job has a GPU (Docker: --gpus "
			   "all; Kubernetes: request nvidia.com/gpu), and build weft --with-cuda."),
	[FINDING_LIBFABRIC_WITHOUT_CUDA] =
		WARNING("libfabric-without-cuda",
			"use a libfabric built --with-cuda, as the EFA installer's is. If it is "
			"one, FI_LOG_LEVEL=warn says why it found no GPUDirect." DO_WITHOUT),
	[FINDING_NO_GPUDIRECT] = WARNING(
		"no-gpudirect", "for dma-buf, use NVIDIA's open kernel modules on Linux 5.12 or "
				"newer, and leave WEFT_DMABUF on; or load the peer-memory module "
				"(efa_nv_peermem, nvidia_peermem)." DO_WITHOUT),
	[FINDING_SIGNAL_WAY] = WARNING(
		"signal-way", "unset WEFT_SIGNALS, so that weft takes the best way that works. Or "
			      "provide what is named: dmabuf needs a driver of CUDA 13.3, and "
			      "gdrcopy needs libgdrapi.so.2 and /dev/gdrdrv."),

	[FINDING_LOCKED_MEMORY] =
		WARNING("locked-memory", "ulimit -l unlimited (Docker: --ulimit memlock=-1; "
					 "systemd: LimitMEMLOCK=infinity)."),
	[FINDING_OPEN_FILES] = WARNING(
		"open-files",
		"ulimit -n 65536 (Docker: --ulimit nofile=65536; systemd: LimitNOFILE=65536)."),
	[FINDING_SLOW_VARIABLE] =
		WARNING("slow-variable", "unset it, in the job's script, its image or nccl.conf."),
	[FINDING_FATAL_VARIABLE] =
		ERROR("fatal-variable", "unset it, in the job's script, its image or nccl.conf."),
	[FINDING_UNSAFE_PROTOCOL] =
		NOTE("unsafe-protocol", "unset it, in the job's script, its image or nccl.conf."),

	[FINDING_LOOPBACK_FAILED] = ERROR(
		"loopback-failed", "the fault is on this host: see dmesg. On EFA, also let the "
				   "security group allow all traffic from and to itself."),
	[FINDING_PATH_BLOCKED] =
		ERROR("path-blocked", "on EFA, put both hosts in one availability zone and in a "
				      "security group that allows all traffic from and to itself, "
				      "on every NIC. Elsewhere, check firewalls and routes."),
	[FINDING_SLOW_RAIL] = WARNING(
		"slow-rail", "repeat the check while both hosts are idle, and against a third host "
			     "to learn which end is slow. See dmesg there, or replace that host."),
	[FINDING_PEER_INCOMPATIBLE] = ERROR("peer-incompatible", MAKE_ALIKE),
	[FINDING_PEER_DIFFERS] = WARNING("peer-differs", MAKE_ALIKE),
	[FINDING_PEER_UNHEALTHY] = ERROR("peer-unhealthy", "see the report on that host."),
	[FINDING_PEER_LOST] =
		ERROR("peer-lost", "run one release of weft doctor on both hosts, one with "
				   "--listen, and let its TCP port through."),

	[FINDING_START_UP_WARNING] = WARNING("start-up-warning", "see weft info and weft env."),
	[FINDING_START_UP_FAILED] = ERROR("start-up-failed", "run with FI_LOG_LEVEL=warn."),
	[FINDING_CHECK_DIED] =
		ERROR("check-died", "a job would end or hang in the same place. See standard error "
				    "and dmesg, and run with FI_LOG_LEVEL=warn."),
};

static finding_observer current_observer;

void finding_set_observer(finding_observer observer)
{
	current_observer = observer;
}

void finding_log(enum log_level level, const char *file, int line, enum finding finding,
		 const char *format, ...)
{
	char seen[LOG_MAX_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(seen, sizeof(seen), format, arguments);
	va_end(arguments);
	if (current_observer)
		current_observer(finding, seen);
	else
		log_message(level, file, line, "%s Fix: %s", seen, finding_kinds[finding].fix);
}
