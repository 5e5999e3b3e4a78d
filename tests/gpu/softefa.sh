# shellcheck shell=bash
# The check `softefa` of check-gpu: two ranks share one real GPU, and the software EFA moves data
# between their GPU memories. Everything but the NIC is then real.

SOFTEFA=$BUNDLE/softefa
SOFTEFA_RAILS=4

# Prints the UUID and the PCI address of the first GPU that this process may use.
first_gpu() {
	local visible=${CUDA_VISIBLE_DEVICES:-0}
	nvidia-smi --id="${visible%%,*}" --query-gpu=uuid,pci.bus_id --format=csv,noheader
}

# Without this attribute, which consumer cards lack, NCCL gives a plugin no GPU memory. A driver
# that cannot be asked is left for the jobs to fail on.
driver_denies_gpudirect() {
	python3 -c 'import ctypes
GPU_DIRECT_RDMA_SUPPORTED = 116
cuda, value = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(1)
cuda.cuInit(0)
cuda.cuDeviceGetAttribute(ctypes.byref(value), GPU_DIRECT_RDMA_SUPPORTED, 0)
raise SystemExit(value.value)' 2>/dev/null
}

# Prints why this machine cannot run the software EFA, if it cannot.
softefa_obstacle() {
	if [[ ! -x $SOFTEFA/softefa-run ]]; then
		echo "the bundle has no software EFA: $(<"$SOFTEFA/lacking")"
	elif [[ $BUNDLE == *[[:space:]]* ]]; then
		echo "LD_PRELOAD cannot name a path with a space; move the bundle"
	elif ! printf '%s\n' 5.14 "$(uname -r)" | sort --version-sort --check=quiet; then
		echo "the software EFA needs Linux 5.14"
	elif ! command -v python3 >/dev/null; then
		echo "the software EFA needs python3 on PATH"
	elif driver_denies_gpudirect; then
		echo "this GPU has no GPUDirect RDMA"
	fi
}

# Sets SOFTEFA_COMMAND to what runs a command as on a p5, with PRELOAD as its LD_PRELOAD if that is
# set. The NICs' counters go to the file that is given.
softefa_command() {
	local settings=(
		FI_PROVIDER=efa SOFTEFA_MODEL=p5 "SOFTEFA_NICS=$SOFTEFA_RAILS" SOFTEFA_HMEM=1
		"SOFTEFA_STATS=$1" "SOFTEFA_REAL_GPU=$GPU_ADDRESS"
		"LD_LIBRARY_PATH=$SOFTEFA/lib:$LD_LIBRARY_PATH" "LD_PRELOAD=${PRELOAD:-${LD_PRELOAD:-}}"
		# For a driver without dma-buf, and a GPU from which NCCL would not send directly.
		SOFTEFA_PEERMEM=1 NCCL_NET_GDR_READ=1
		# The copy engine is not known to write 128 bytes at once.
		'NCCL_PROTO=^LL128'
		# A kernel waits for the rig's copy, which must not wait for it in turn: neither in a
		# hardware queue that they share, nor behind the loading of another kernel.
		CUDA_DEVICE_MAX_CONNECTIONS=32 CUDA_MODULE_LOADING=EAGER
		# NCCL's own InfiniBand network would open the software device too.
		NCCL_IB_DISABLE=1
	)
	SOFTEFA_COMMAND=(env "${settings[@]}" "$SOFTEFA/softefa-run")
}

# on_softefa LOGS COMMAND...
on_softefa() {
	softefa_command "$1.counters"
	over_network weft "$1" "${SOFTEFA_COMMAND[@]}" "${@:2}" && used_gpu_memory "$1"
}

# used_gpu_memory LOGS: right results would also come through host memory, or over one rail.
used_gpu_memory() {
	local nics
	if search_logs "$1" 'via NET/[^ ]*' | grep -v /GDRDMA; then
		echo "# NCCL made those connections without GPUDirect"
		return 1
	fi
	nics=$(grep -E ' real_gpu_bytes=[1-9]' "$1.counters" | grep -cw 'misuses=0')
	echo "# $nics of $((2 * SOFTEFA_RAILS)) software NICs moved GPU memory, and were not misused"
	((nics == 2 * SOFTEFA_RAILS))
}

all_reduce_on_softefa() {
	PRELOAD=${LD_PRELOAD:+$LD_PRELOAD:}$NCCL_LIBRARY \
		on_softefa "$LOGS/softefa-nccl" "$BUNDLE/bin/all-reduce"
}

# softefa_or_skip NAME: confines the check to the first GPU, or records a skip and fails.
softefa_or_skip() {
	local gpu obstacle
	if ! gpu=$(first_gpu 2>&1) || [[ ! $gpu =~ ^(GPU-[^,]+),\ ([[:xdigit:]:.]+)$ ]]; then
		skip "$1" "nvidia-smi names no whole GPU"
		return 1
	fi
	export CUDA_VISIBLE_DEVICES=${BASH_REMATCH[1]}
	GPU_ADDRESS=${BASH_REMATCH[2]}
	obstacle=$(softefa_obstacle)
	[[ $obstacle ]] || return 0
	skip "$1" "$obstacle"
	return 1
}

check_softefa() {
	softefa_or_skip softefa || return
	nccl_or_skip "softefa nccl" && shown step "softefa nccl" all_reduce_on_softefa
	pytorch_or_skip "softefa pytorch" &&
		shown step "softefa pytorch" train_and_compare softefa-pytorch on_softefa
}
