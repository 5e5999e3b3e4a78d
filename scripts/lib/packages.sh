# shellcheck shell=bash
# Installs what is missing: from the distribution, from PyPI and from conda-forge.

# compiles CODE [FLAG...]
compiles() {
	printf '%b\n' "$1" | "${CC:-cc}" -fsyntax-only "${@:2}" -x c - 2>/dev/null
}

# Asks for what a Debian package provides, so that a copy from anywhere else counts too.
is_installed() {
	case $1 in
	binutils) command -v readelf ;;
	libc6-dev) compiles '#include <stdio.h>' ;;
	libevent-dev) compiles '#include <event2/http.h>' ;;
	libfabric-dev) compiles '#include <rdma/fabric.h>' ;;
	libhwloc-dev) compiles '#include <hwloc.h>' ;;
	libjson-c-dev) compiles '#include <json-c/json.h>' ;;
	build-essential | debhelper | libclang-rt-* | libhwloc-plugins | *-cross)
		dpkg-query --status "$1" | grep 'ok installed'
		;;
	gcc-aarch64-linux-gnu) command -v aarch64-linux-gnu-gcc ;;
	systemd) command -v systemd-analyze ;;
	iproute2) command -v ss ;;
	openssh-server) command -v sshd ;;
	procps) command -v ps ;;
	qemu-user) command -v qemu-aarch64 ;;
	python3-pip) python3 -m pip --version ;;
	*) command -v "$1" ;;
	esac >/dev/null 2>&1
}

# need_packages PACKAGE...: installs those that are missing, or says how to.
need_packages() {
	exclusively packages install_missing "$@"
}

install_missing() {
	local package missing=()
	for package; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	apt_install "${missing[@]}" && return

	# These are asked for later, and only if needed. Naming them now saves a second trip to root.
	for package in libfabric-dev python3-pip; do
		[[ " ${missing[*]} " == *" $package "* ]] || is_installed $package || missing+=("$package")
	done
	say "Some packages are missing, and this script could not install them. As root, run:"
	say "    apt-get update && apt-get install ${missing[*]}"
	return 1
}

apt_install() {
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300)
	command -v apt-get >/dev/null || return
	if ((EUID != 0)); then
		# sudo may ask for a password only where somebody can type it.
		sudo -n true 2>/dev/null || { [[ -t 0 ]] && command -v sudo >/dev/null && sudo -v; } ||
			return
		apt=(sudo -n "${apt[@]}")
	fi
	say "Installing $*"
	# One unreachable source fails the update, and need not matter to these packages.
	quietly apt-update "${apt[@]}" update || true
	quietly apt-install "${apt[@]}" install --yes --no-install-recommends "$@"
}

# need_unpacked NAME PATTERN: unpacks the distribution's packages that match into $BUILD_DIR/NAME.
# This is for a server, which installing would start. apt gets lists of its own, and needs no root.
need_unpacked() {
	once "$1" "$2" apt_unpack "$@"
}

apt_unpack() {
	local package state=$BUILD_DIR/$1/apt
	local apt=(env -C "$state" apt-get -o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state")
	say "Unpacking the distribution's $1 into $BUILD_DIR/$1"
	mkdir -p "$state/lists/partial" || return
	quietly "$1-update" "${apt[@]}" update || true
	quietly "$1" "${apt[@]}" download "$2" || return
	for package in "$state"/*.deb; do
		dpkg-deb --extract "$package" "$BUILD_DIR/$1" || return
	done
	rm -rf "$state"
}

# need_wheels NAME REQUIREMENT...: installs Python wheels into $BUILD_DIR/NAME.
need_wheels() {
	once "$1" "${*:2}" pip_install "$@"
}

pip_install() {
	local name=$1
	shift
	need_packages python3-pip || return
	say "Installing $* into $BUILD_DIR/$name"
	quietly "$name" python3 -m pip install --no-cache-dir --only-binary :all: \
		--target "$BUILD_DIR/$name" "$@"
}

# need_conda_package NAME SPECIFICATION: makes the environment $BUILD_DIR/NAME. Fails where no
# conda client is installed.
need_conda_package() {
	once "$1" "$2" conda_create "$@"
}

conda_create() {
	local client
	client=$(type -P micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" | head -n 1)
	[[ $client ]] || return
	say "Installing conda-forge's $2 into $BUILD_DIR/$1"
	CONDA_PKGS_DIRS=$BUILD_DIR/conda-packages quietly "$1" "$client" create --yes \
		--prefix "$BUILD_DIR/$1" --override-channels --channel conda-forge "$2"
}
