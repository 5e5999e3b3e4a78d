# shellcheck shell=bash
# Provides CUDA's headers and NCCL: those of the machine where they suit, else NVIDIA's wheels.

CUDA_WHEELS=(nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85)
NVCC_WHEELS=(nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 "${CUDA_WHEELS[@]}")
NCCL_WHEEL_VERSION=2.28.9
FIRST_NCCL_FOR_CUDA_13=2.27.7

# The stand-ins imitate the runtime of CUDA 13, and nccl.h includes cuda_fp16.h.
cuda_suits_rigs() {
	compiles '#include <cuda.h>\n#include <cuda_runtime.h>\n#include <cuda_fp16.h>
		_Static_assert(CUDA_VERSION / 1000 == 13, "");' -isystem "$1/include"
}

cuda_suits_weft() {
	compiles '#include <cuda.h>\n_Static_assert(CUDA_VERSION >= 11070, "");' -isystem "$1/include"
}

# find_cuda TEST: prints the first of the machine's directories for which `TEST DIRECTORY` holds.
find_cuda() {
	local prefix prefixes
	mapfile -t prefixes < <(nvidia_prefixes)
	for prefix in "${prefixes[@]}"; do
		[[ -r $prefix/include/cuda.h ]] && "$1" "$prefix" && echo "$prefix" && return
	done
	return 1
}

# Sets CUDA_DIR, if possible to headers that serve the rigs too, so that all scripts share builds.
# shellcheck disable=SC2034 # The result, for the caller.
need_cuda() {
	CUDA_DIR=$(find_cuda cuda_suits_rigs) && return
	CUDA_DIR=$BUILD_DIR/cuda-wheels/nvidia/cu13
	need_wheels cuda-wheels "${CUDA_WHEELS[@]}" || CUDA_DIR=$(find_cuda cuda_suits_weft)
}

# Sets NVCC. It builds with the machine's C++ compiler.
# shellcheck disable=SC2034 # The result, for the caller.
need_nvcc() {
	need_packages g++ || return
	NVCC=$(find_nvcc) && return
	need_wheels nvcc-wheels "${NVCC_WHEELS[@]}" &&
		NVCC=$(NVCC=$BUILD_DIR/nvcc-wheels/nvidia/cu13/bin/nvcc find_nvcc)
}

# The CPU stand-in patches NCCL through its symbol table, and must know the layout of its kernels'
# arguments. It has registered user buffers, which the tests need, from 2.26 on.
nccl_suits_rigs() {
	local major minor
	IFS=. read -r major minor _ < <(nccl_version "$1")
	[[ $minor && -r $2/include/nccl.h ]] && ((major * 100 + minor >= 226)) &&
		grep -q "\.release = $major$minor\b" "$SOURCE_DIR/tests/rigs/cpunccl/kernel/layout.c" &&
		readelf --section-headers "$1" | grep '\.symtab' >/dev/null
}

# need_nccl TEST: sets NCCL_LIBRARY to a libnccl.so.2 that passes the test, as in find_nccl, and
# NCCL_DIR to its prefix.
need_nccl() {
	local cuda=13
	if ! NCCL_LIBRARY=$(find_nccl "$1"); then
		[[ $(driver_cuda_major) != 12 ]] || cuda=12
		need_wheels nccl-wheel "nvidia-nccl-cu$cuda==$NCCL_WHEEL_VERSION" &&
			NCCL_LIBRARY=$(find_nccl "$1" "$BUILD_DIR/nccl-wheel/nvidia/nccl") || return
	fi
	# shellcheck disable=SC2034 # The result, for the caller.
	NCCL_DIR=${NCCL_LIBRARY%/lib*/libnccl.so.2}
}

# need_nccl_release VERSION: installs that release from NVIDIA's wheel, and sets NCCL_RELEASE_LIB to
# the directory of its libnccl.so.2. First on LD_LIBRARY_PATH, that selects it for the CPU stand-in.
need_nccl_release() {
	local cuda=13
	printf '%s\n' "$FIRST_NCCL_FOR_CUDA_13" "$1" | sort --version-sort --check=quiet || cuda=12
	# shellcheck disable=SC2034 # The result, for the caller.
	NCCL_RELEASE_LIB=$BUILD_DIR/nccl-wheel-$1/nvidia/nccl/lib
	need_wheels "nccl-wheel-$1" "nvidia-nccl-cu$cuda==$1"
}
