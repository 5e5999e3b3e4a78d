# shellcheck shell=bash
# Prepares a cross build for aarch64, which the tests run under qemu.

ARM_ROOT=$BUILD_DIR/aarch64-root

# Unpacks the distribution's arm64 packages. apt gets a state of its own, so that the machine's
# list of architectures stays as it is.
fill_arm_root() {
	local package state=$ARM_ROOT/apt
	local apt=(apt-get -o APT::Architecture=arm64 -o APT::Architectures::=arm64
		-o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
	mkdir -p "$state"/{lists,archives}/partial && touch "$state/status" &&
		quietly aarch64-update "${apt[@]}" update &&
		quietly aarch64-download "${apt[@]}" install --yes --download-only \
			--no-install-recommends libc6-dev libfabric-dev libhwloc-dev \
			libjson-c-dev libevent-dev || return
	for package in "$state"/archives/*.deb; do
		dpkg-deb --extract "$package" "$ARM_ROOT" || return
	done
	rm -rf "$state"
}

need_arm_root() {
	{ need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user &&
		once aarch64-root "libfabric hwloc json-c libevent" fill_arm_root; } ||
		lacks "no cross compiler, qemu or arm64 packages"
}

configure_aarch64() {
	need_arm_root || return
	configure_weft aarch64 "" --enable-werror --host=aarch64-linux-gnu \
		"--build=$MACHTYPE" "CC=aarch64-linux-gnu-gcc --sysroot=$ARM_ROOT"
}
