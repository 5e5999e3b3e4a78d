# shellcheck shell=bash
# Unpacks Debian 11's C library, headers and archives, so that a build runs on older systems too.

SYSROOT_PACKAGES=(libc6 libc6-dev linux-libc-dev libhwloc-dev libjson-c-dev libjson-c5 libevent-dev)

# Prints the archive from which this machine gets its own release.
debian_mirror() {
	# shellcheck disable=SC1091,SC2016 # The field is apt's.
	(source /etc/os-release && [[ $ID == debian ]] &&
		apt-get indextargets --no-release-info --format '$(REPO_URI)' \
			"Release: $VERSION_CODENAME" | head -n 1)
}

# fill_sysroot ARCHITECTURE: apt gets sources and a state of its own, and needs no root.
fill_sysroot() {
	local package link state=$SYSROOT/apt mirror=${DEBIAN_MIRROR:-$(debian_mirror)}
	local keys=/usr/share/keyrings/debian-archive-keyring.gpg
	local apt=(env -C "$state" apt-get -o "APT::Architecture=$1" -o "APT::Architectures::=$1"
		-o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
		-o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state")
	[[ $mirror && -r $keys ]] ||
		die "this is not Debian: install debian-archive-keyring, and set DEBIAN_MIRROR"
	say "Unpacking Debian 11's packages into $SYSROOT"
	mkdir -p "$state/lists/partial" && touch "$state/status" &&
		echo "deb [arch=$1 signed-by=$keys] $mirror bullseye main" >"$state/sources.list" &&
		quietly "sysroot-$1-update" "${apt[@]}" update &&
		quietly "sysroot-$1" "${apt[@]}" download "${SYSROOT_PACKAGES[@]}" || return
	for package in "$state"/*.deb; do
		dpkg-deb --extract "$package" "$SYSROOT" || return
	done
	rm -rf "$state"

	# An absolute link would lead to this machine's own C library.
	while read -r link; do
		ln -sfn "$SYSROOT$(readlink "$link")" "$link" || return
	done < <(find "$SYSROOT" -type l -lname '/*')
	# Debian 11's libfabric is too old.
	cp -R "${LIBFABRIC_DIR:-/usr}/include/rdma" "$SYSROOT/usr/include"
}

# need_sysroot PROCESSOR: after need_best_libfabric, sets SYSROOT, and SYSROOT_CC to its compiler.
need_sysroot() {
	local triple=$1-linux-gnu architecture=amd64
	[[ $1 != aarch64 ]] || architecture=arm64
	[[ $1 == "$HOSTTYPE" ]] || need_packages "gcc-${triple/_/-}" || return
	SYSROOT=$BUILD_DIR/sysroot-$1
	# Even with --sysroot, Debian's gcc looks first in directories beside itself.
	SYSROOT_CC="$triple-gcc --sysroot=$SYSROOT -B$SYSROOT/usr/lib/$triple"
	SYSROOT_CC+=" -isystem $SYSROOT/usr/include/$triple -isystem $SYSROOT/usr/include"
	once "sysroot-$1" "${SYSROOT_PACKAGES[*]} $LIBFABRIC_DIR" fill_sysroot $architecture
}
