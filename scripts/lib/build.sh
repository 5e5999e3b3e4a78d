# shellcheck shell=bash
# Builds weft and the rigs, each in a directory of its own under $BUILD_DIR.

# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
source "$SOURCE_DIR/scripts/lib/packages.sh"
source "$SOURCE_DIR/scripts/lib/locate.sh"
source "$SOURCE_DIR/scripts/lib/nvidia.sh"

# conda-forge has libfabric's headers only up to 1.22, so weft is built on that and run on 2.6.
OLD_LIBFABRIC=$BUILD_DIR/libfabric-1.22
NEW_LIBFABRIC=$BUILD_DIR/libfabric-2.6

# Goes before a command, to run it on the software EFA with 4 rails and GPUDirect.
# shellcheck disable=SC2034 # For the caller.
ON_SOFTWARE_P5=(env FI_PROVIDER=efa SOFTEFA_MODEL=p5 SOFTEFA_NICS=4 SOFTEFA_HMEM=1
	"LD_LIBRARY_PATH=$BUILD_DIR/main:$NEW_LIBFABRIC/lib" "$BUILD_DIR/softefa/softefa-run")

# Makes a warning an error. Not for users, whose compiler may be newer than the code.
WERROR=${CI:-false}

need_toolchain() {
	need_packages gcc libc6-dev binutils make autoconf automake python3 libhwloc-dev \
		libjson-c-dev libevent-dev &&
		exclusively autogen generate_configure
}

# Done here, under a lock, so that builds side by side do not each regenerate the same files.
generate_configure() {
	local input
	for input in "$SOURCE_DIR"/{configure.ac,Makefile.am,m4/*,{*,*/*,*/*/*}/Makefile.inc}; do
		if [[ ! -x $SOURCE_DIR/configure || $input -nt $SOURCE_DIR/Makefile.in ]]; then
			quietly autogen "$SOURCE_DIR/autogen.sh"
			return
		fi
	done
}

need_wheel_tools() {
	need_wheels wheel-tools auditwheel==6.8.2 build==1.6.1 hatchling==1.33.0 wheel==0.45.1 \
		"${CUDA_WHEELS[0]}"
}

need_conda_libfabric() {
	need_conda_package libfabric-1.22 libfabric=1.22 &&
		need_conda_package libfabric-2.6 libfabric1=2.6
}

need_system_libfabric() {
	need_packages libfabric-dev || return
	compiles '#include <rdma/fabric.h>
		_Static_assert(FI_MAJOR_VERSION > 1 || FI_MINOR_VERSION >= 17, "");' && return
	say "This system's libfabric is older than 1.17. Install micromamba, which provides a newer"
	say "one, or set LIBFABRIC_HOME to where a newer one is installed."
	return 1
}

# Sets LIBFABRIC_DIR to the best libfabric to build on, and LIBFABRIC_RUNTIME to the directory of
# the one to run on. Both are empty for the system's. AWS's comes first, as it is built with CUDA.
# shellcheck disable=SC2034 # The results, for the caller.
need_best_libfabric() {
	LIBFABRIC_DIR=${LIBFABRIC_HOME:-} LIBFABRIC_RUNTIME=
	if [[ $LIBFABRIC_DIR ]]; then
		return
	elif [[ -r /opt/amazon/efa/include/rdma/fabric.h ]]; then
		LIBFABRIC_DIR=/opt/amazon/efa
	elif need_conda_libfabric; then
		LIBFABRIC_DIR=$OLD_LIBFABRIC LIBFABRIC_RUNTIME=$NEW_LIBFABRIC/lib
	else
		need_system_libfabric
	fi
}

# Prints LD_LIBRARY_PATH with these directories in front. An empty entry would mean the current one.
library_path() {
	local directory path=
	for directory in "$@" "${LD_LIBRARY_PATH:-}"; do
		path+=${directory:+:$directory}
	done
	echo "${path#:}"
}

# weft_options LIBFABRIC: prints configure's options for it, and for CUDA if CUDA_DIR is set.
weft_options() {
	local options="--with-libfabric=${1:-yes} --with-cuda=${CUDA_DIR:-no}"
	[[ $WERROR != true ]] || options+=" --enable-werror"
	echo "$options"
}

# configure_weft NAME LIBFABRIC [OPTION...]: prepares $BUILD_DIR/NAME.
configure_weft() {
	local options
	read -ra options < <(weft_options "$2")
	options+=("${@:3}")
	once "$1" "$SOURCE_DIR ${options[*]}" run_configure "$1" "${options[@]}"
}

run_configure() {
	mkdir "$BUILD_DIR/$1" &&
		quietly "configure-$1" env -C "$BUILD_DIR/$1" "$SOURCE_DIR/configure" "${@:2}"
}

# make_weft NAME [TARGET...]
make_weft() {
	exclusively "$1" quietly "make-$1" make_all_first "$BUILD_DIR/$1" "${@:2}"
}

# `all` starts a make of its own, which would race with this one for the files of other targets.
make_all_first() {
	local make=(make -C "$1" -j "$JOBS")
	shift
	if (($# > 1)) && [[ $1 == all ]]; then
		"${make[@]}" all && "${make[@]}" "${@:2}"
	else
		"${make[@]}" "$@"
	fi
}

# configure_system NAME: on the distribution's libfabric. Debugging information takes a quarter of
# the compiler's time.
configure_system() {
	configure_weft "$1" "" CC=gcc CFLAGS=-O2
}

# Builds $BUILD_DIR/main on the best libfabric, with the given targets beside the product.
build_main() {
	need_best_libfabric || return
	say "Building weft in $BUILD_DIR/main"
	configure_weft main "$LIBFABRIC_DIR" && make_weft main all "$@"
}

# Each prepare_RIG function gets what the rig needs and sets RIG_MAKE to the command that builds it
# in $BUILD_DIR/NAME. Where the rig cannot be had, it fails and sets LACKING to the reason.

lacks() {
	# shellcheck disable=SC2034 # The result, for the caller.
	LACKING=$1
	return 1
}

prepare_rig() {
	[[ $HOSTTYPE == x86_64 ]] || lacks "the stand-ins need x86-64" || return
	{ [[ ${CUDA_DIR:-} ]] && cuda_suits_rigs "$CUDA_DIR"; } || lacks "no CUDA 13 headers"
}

# rig_command RIG NAME VARIABLE=VALUE...
rig_command() {
	RIG_MAKE=(make --silent -C "$SOURCE_DIR/tests/rigs/$1" "O=$BUILD_DIR/$2" "${@:3}")
	[[ $WERROR != true ]] || RIG_MAKE+=("CFLAGS=-O2 -g -Werror")
	once "$2" "${RIG_MAKE[*]}" mkdir "$BUILD_DIR/$2"
}

# prepare_softefa NAME
prepare_softefa() {
	prepare_rig || return
	printf '%s\n' 5.14 "$(uname -r)" | sort --version-sort --check=quiet ||
		lacks "the software EFA needs Linux 5.14" || return
	need_conda_libfabric ||
		lacks "no libfabric from conda-forge, which needs micromamba, mamba or conda" || return
	rig_command softefa "$1" "RDMA_PREFIX=$NEW_LIBFABRIC" "OFI_PREFIX=$OLD_LIBFABRIC" \
		"CUDA_PREFIX=$CUDA_DIR"
}

# prepare_cpunccl NAME
prepare_cpunccl() {
	local nccl
	prepare_rig || return
	need_nccl nccl_suits_rigs || lacks "no NCCL that the CPU stand-in supports" || return
	nccl=nccl-$(nccl_version "$NCCL_LIBRARY")
	once "$nccl" "$NCCL_LIBRARY" link_nccl "$BUILD_DIR/$nccl" &&
		rig_command cpunccl "$1" "CUDA_HOME=$CUDA_DIR" "NCCL_HOME=$BUILD_DIR/$nccl"
}

# add_onesided VERSION: after prepare_cpunccl, has RIG_MAKE build onesided-check-VERSION too, against
# the machine's NCCL if that is the release, and else against its wheel.
add_onesided() {
	local own include=$NCCL_DIR/include
	own=$(nccl_version "$NCCL_LIBRARY")
	NCCL_RELEASE_LIB=$BUILD_DIR/nccl-$own/lib
	if [[ ${own%+*} != "$1" || ! -d $include/nccl_device ]]; then
		need_nccl_release "$1" || lacks "NCCL $1 could not be installed" || return
		include=${NCCL_RELEASE_LIB%/lib}/include
	fi
	RIG_MAKE+=(onesided "RELEASE=$1" "RELEASE_INCLUDE=$include" "RELEASE_LIB=$NCCL_RELEASE_LIB")
}

# Gives NCCL one layout, in a directory that holds no real CUDA library to shadow the stand-in.
# conda's NCCL looks beside itself for a C++ runtime that is newer than the system's.
link_nccl() {
	local library
	mkdir -p "$1/include" "$1/lib" && ln -s "$NCCL_DIR/include/nccl.h" "$1/include/" || return
	for library in "${NCCL_LIBRARY%/*}"/{libnccl.so.2,libstdc++.so.6,libgcc_s.so.1}; do
		[[ ! -e $library ]] || ln -s "$library" "$1/lib/" || return
	done
}

# make_rig NAME [TARGET...]: builds the rig that was prepared last.
make_rig() {
	exclusively "$1" quietly "make-$1" "${RIG_MAKE[@]}" -j "$JOBS" "${@:2}"
}
