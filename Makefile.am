AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/include -I$(srcdir)/src \
	$(FABRIC_CPPFLAGS) $(HWLOC_CPPFLAGS) $(JSON_CPPFLAGS) $(EVENT_CPPFLAGS) $(CUDA_CPPFLAGS)
# Packing two neighbouring stores into one vector takes more instructions than it saves.
AM_CFLAGS = -std=gnu11 -pthread -fPIC -fvisibility=hidden -fno-tree-slp-vectorize \
	$(WARNING_CFLAGS) $(SANITIZER_FLAGS)

ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
noinst_LIBRARIES =
noinst_HEADERS = include/nccl/net.h include/nccl/rma.h
pkginclude_HEADERS = include/weft/profiler.h include/weft/stats.h
TESTS =
CLEANFILES =
EXTRA_DIST = LICENSE autogen.sh .clang-format .clang-tidy
EXTRA_DIST += tests/harness tests/scripts tests/test_commands.py tests/test_programs.py

LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(srcdir)/build-aux/tap-driver.sh

include src/Makefile.inc
include topology/Makefile.inc
include tests/unit/Makefile.inc
include tests/contract/Makefile.inc
include tests/faults/Makefile.inc
include tests/outages/Makefile.inc
include tests/onesided/Makefile.inc
include tests/sweep/Makefile.inc
include tests/simulation/Makefile.inc
include tests/topo/Makefile.inc
include tests/doctor/Makefile.inc
include tests/fleet/Makefile.inc
include tests/tune/Makefile.inc
include tests/tuner/Makefile.inc
include tests/dropin/Makefile.inc
include tests/stats/Makefile.inc
include tests/monitoring/Makefile.inc
include tests/why/Makefile.inc
include tests/run/Makefile.inc
include tests/check/Makefile.inc
include tests/cxi/Makefile.inc
include tests/stack/Makefile.inc
include tests/gpu/Makefile.inc
include bench/Makefile.inc
include tests/install/Makefile.inc
include packaging/Makefile.inc
include scripts/Makefile.inc
