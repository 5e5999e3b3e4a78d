# shellcheck shell=bash
# Looks at what this machine has: a GPU, NCCL, a network card. It installs nothing and needs no
# other file, so the bundle of check-gpu carries it too.

has_gpu() {
	nvidia-smi --list-gpus 2>/dev/null | grep '^GPU ' >/dev/null
}

# Prints the newest major version of CUDA that the driver runs, or nothing without a driver.
driver_cuda_major() {
	nvidia-smi 2>/dev/null | sed -n 's/.*CUDA [A-Za-z ]*Version *: *\([0-9][0-9]*\).*/\1/p'
}

# Prints the directories under which people keep CUDA or NCCL, best first: those that they named,
# a toolkit, the wheels that come with PyTorch, the active conda environment, the system's.
nvidia_prefixes() {
	local prefix site
	for prefix in "${NCCL_HOME:-}" "${CUDA_HOME:-}" "${CUDA_PATH:-}" \
		/usr/local/cuda /usr/local/cuda-*; do
		[[ ! -d $prefix ]] || echo "$prefix"
	done
	"${PYTHON:-python3}" -c 'import sys; print("\n".join(filter(None, sys.path)))' 2>/dev/null |
		while read -r site; do
			for prefix in "$site"/nvidia/{nccl,cu13,cuda_runtime}; do
				[[ ! -d $prefix ]] || echo "$prefix"
			done
		done
	[[ -z ${CONDA_PREFIX:-} ]] || printf '%s\n' "$CONDA_PREFIX"{/targets/*-linux,}
	printf '%s\n' /usr/local /usr
}

# find_nccl TEST [PREFIX]: prints the first libnccl.so.2 for which `TEST LIBRARY PREFIX` holds.
find_nccl() {
	local prefix library prefixes=("${@:2}")
	((${#prefixes[@]})) || mapfile -t prefixes < <(nvidia_prefixes)
	for prefix in "${prefixes[@]}"; do
		for library in "$prefix"/{lib,lib64,lib/"$HOSTTYPE"-linux-gnu}/libnccl.so.2; do
			if [[ -r $library ]] && "$1" "$library" "$prefix"; then
				echo "$library"
				return
			fi
		done
	done
	return 1
}

# nccl_version LIBRARY: prints, for example, 2.28.9+cuda13.0.
nccl_version() {
	LC_ALL=C grep -aoE -m 1 'NCCL version [0-9.]+\+cuda[0-9.]+' "$1" | sed -n '1s/.* //p'
}

nccl_suits_driver() {
	local version driver
	version=$(nccl_version "$1") driver=$(driver_cuda_major)
	version=${version#*+cuda}
	[[ -z $version || -z $driver ]] || ((${version%%.*} <= driver))
}

# nccl_has_va_signals LIBRARY PREFIX: and comes with the headers of the device API, as from 2.29.7 on.
nccl_has_va_signals() {
	grep -qs ncclGin_VASignalAdd "$2/include/nccl_device/gin.h" && nccl_suits_driver "$1"
}

# Prints the first nvcc whose programs the driver can run.
find_nvcc() {
	local nvcc driver prefixes
	driver=$(driver_cuda_major)
	mapfile -t prefixes < <(nvidia_prefixes)
	for nvcc in "${NVCC:-}" "${prefixes[@]/%//bin/nvcc}" "$(type -P nvcc)"; do
		[[ -x $nvcc && $("$nvcc" --version) =~ release\ ([0-9]+) ]] || continue
		[[ -z $driver ]] || ((BASH_REMATCH[1] <= driver)) || continue
		echo "$nvcc"
		return
	done
	return 1
}

# has_network WEFT: whether that weft command finds a device in this environment.
has_network() {
	"$1" info >/dev/null 2>&1
}

# An EFA card that this process was given. If weft cannot use it, tcp would hide the fault.
has_efa_card() {
	local device
	for device in /sys/class/infiniband_verbs/uverbs*; do
		[[ $(readlink "$device/device/driver") == */efa && -w /dev/infiniband/${device##*/} ]] &&
			return
	done
	return 1
}

use_tcp_on_loopback() {
	export FI_PROVIDER=tcp FI_TCP_IFACE=lo
}
