# shellcheck shell=bash
# The suites of scripts/test that install weft in each way, outside the checkout, and use that copy.

# shellcheck source=scripts/lib/route.sh
source "$SOURCE_DIR/scripts/lib/route.sh"

# outside SUITE: runs the function of that name in a new directory, $OUTSIDE.
outside() {
	local OUTSIDE
	{ have_rig softefa && have_rig cpunccl; } || { skip "$1" "$LACKING" && return; }
	build_main tests/gpu/all-reduce || { record failed "$1: the build" && return; }
	OUTSIDE=$(mktemp -d) || return
	(cd "$OUTSIDE" && "install_$1")
	rm -rf "$OUTSIDE"
}

# all_reduce_from LIBDIR: on the software EFA, with no other copy of weft in the loader's reach.
all_reduce_from() {
	all_reduce_through_weft "$OUTSIDE/nccl" "$NCCL_LIBRARY" \
		"${ON_SOFTWARE_P5[@]/"$BUILD_DIR/main:"/$1:}" "$BUILD_DIR/cpunccl/with-cpucuda" \
		"$BUILD_DIR/main/tests/gpu/all-reduce" -m 1
}

# works PREFIX LIBDIR
works() {
	local file
	for file in "$1"/share/{man/man1/weft.1*,bash-completion/completions/weft.bash} \
		"$1"/share/doc/weft/{docs/install.md,examples/slurm.sh} "$2/nccl-net-weft/libnccl-net.so"; do
		ls "$file" || return
	done
	! readelf --dynamic "$1/bin/weft" "$2"/{,*/}libnccl-net*.so |
		grep -F -e "$BUILD_DIR/main" -e "$OUTSIDE/source" && all_reduce_from "$2"
}

# slurm_example_runs PREFIX: under stand-ins for Slurm and torchrun. Only the example selects weft.
slurm_example_runs() {
	local -x PREFIX=$1 SLURM_JOB_NODELIST=first,second SLURM_JOB_NUM_NODES=2 FI_PROVIDER=tcp \
		FI_TCP_IFACE=lo PATH=$SOURCE_DIR/tests/install/launchers:$PATH
	all_reduce_through_weft "$OUTSIDE/nccl" "$NCCL_LIBRARY" "$BUILD_DIR/cpunccl/with-cpucuda" \
		env -u NCCL_NET -u NCCL_NET_PLUGIN -C "$1/share/doc/weft/examples" \
		sh slurm.sh "$BUILD_DIR/main/tests/gpu/all-reduce" -m 1 | tee "$OUTSIDE/output" &&
		grep -e '--nnodes 2 --node-rank 1 .* --master-addr first ' "$OUTSIDE/output"
}

# Without the failure, the run before it could have used another copy.
uninstall_leaves_nothing() {
	make_weft main uninstall "DESTDIR=$1" && ! find "$1" ! -type d | grep . &&
		! all_reduce_from "$1/usr/local/lib" && grep -r "Failed to initialize any NET" "$OUTSIDE/nccl"
}

# unpack_tarball: into $OUTSIDE/source, and leaves the tarball beside it.
unpack_tarball() {
	mkdir dist source && env -C dist "$SOURCE_DIR/configure" --without-cuda \
		"--with-libfabric=${LIBFABRIC_DIR:-yes}" && make -C dist dist && mv dist/weft-*.tar.gz . &&
		tar -xf weft-*.tar.gz -C source --strip-components=1
}

# build_source PREFIX: as docs/install.md says. The source is gone before the copy is used.
build_source() {
	local options
	read -ra options < <(weft_options "$LIBFABRIC_DIR")
	(cd source && ./configure "--prefix=$1" "${options[@]}" && make -j "$JOBS" && make install) &&
		rm -rf source
}

finds_its_own_plugin() {
	FI_PROVIDER=tcp FI_TCP_IFACE=lo "$1/bin/weft" perf --json --sizes 8 --iterations 9 |
		grep -F "\"$1/lib/libnccl-net-weft.so\""
}

# from_source NAME PREFIX
from_source() {
	step "$1 build" build_source "$2" || return
	step "$1 all-reduce" works "$2" "$2/lib"
	step "$1 weft perf" finds_its_own_plugin "$2"
}

install_destdir() {
	local stage="$OUTSIDE/a stage"
	step "destdir install" make_weft main install "DESTDIR=$stage" || return
	step "destdir all-reduce" works "$stage/usr/local" "$stage/usr/local/lib"
	step "destdir examples" slurm_example_runs "$stage/usr/local"
	step "destdir uninstall" uninstall_leaves_nothing "$stage"
}

install_tarball() {
	step "tarball dist" unpack_tarball && from_source tarball "$OUTSIDE/any prefix"
}

install_clone() {
	step "clone git" git clone "file://$SOURCE_DIR" source &&
		step "clone autogen" source/autogen.sh && from_source clone "$OUTSIDE/prefix"
}

# The packages are unpacked and not installed, so that the machine stays as it was.

install_deb() {
	local -x DEB_BUILD_OPTIONS="nocheck parallel=$JOBS" CONFIGURE_FLAGS=--with-cuda=$CUDA_DIR
	step "deb dist" unpack_tarball &&
		step "deb build" env -C source dpkg-buildpackage -b --no-sign &&
		step "deb contents" dpkg-deb --info weft_*.deb && dpkg-deb --extract weft_*.deb root &&
		step "deb all-reduce" works "$PWD/root/usr" "$PWD/root/usr/lib/x86_64-linux-gnu"
}

# Debian's rpm knows none of the machine's packages, hence --nodeps.
install_rpm() {
	step "rpm dist" unpack_tarball &&
		step "rpm build" rpmbuild -tb --nodeps --define "_topdir $PWD/source/rpm" \
			--define "configure_flags $(weft_options "$LIBFABRIC_DIR")" weft-*.tar.gz &&
		step "rpm contents" rpm --root "$PWD/root" --install --nodeps -vh source/rpm/RPMS/*/weft-[0-9]* &&
		step "rpm all-reduce" works "$PWD/root/usr" "$PWD/root/usr/lib64"
}

suite_destdir() {
	outside destdir
}

suite_tarball() {
	outside tarball
}

suite_clone() {
	outside clone
}

suite_deb() {
	{ need_packages build-essential debhelper && need_system_libfabric; } ||
		{ skip deb "no debhelper, or no libfabric-dev" && return; }
	outside deb
}

suite_rpm() {
	need_packages rpm || { skip rpm "no rpmbuild" && return; }
	outside rpm
}
