# shellcheck shell=bash
# The suite of scripts/test that cross-compiles for aarch64, and runs the result under qemu.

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
			--no-install-recommends libc6-dev libfabric-dev libhwloc-dev || return
	for package in "$state"/archives/*.deb; do
		dpkg-deb --extract "$package" "$ARM_ROOT" || return
	done
	rm -rf "$state"
}

cross_compile() {
	configure_weft aarch64 "" --enable-werror --host=aarch64-linux-gnu "--build=$MACHTYPE" \
		"CC=aarch64-linux-gnu-gcc --sysroot=$ARM_ROOT" && make_weft aarch64 all tests/unit/unit
}

suite_aarch64() {
	local qemu=(limited env -C "$BUILD_DIR/aarch64" qemu-aarch64 -L "$ARM_ROOT")
	{ need_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user &&
		once aarch64-root "libfabric hwloc" fill_arm_root; } ||
		{ skip aarch64 "no cross compiler, qemu or arm64 packages" && return; }
	step "aarch64 build" cross_compile || return
	tap "aarch64 unit" "${qemu[@]}" tests/unit/unit
	FI_PROVIDER=tcp FI_TCP_IFACE=lo step "aarch64 weft perf" "${qemu[@]}" ./weft perf --iterations 20
}
