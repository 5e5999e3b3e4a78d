check_PROGRAMS += bench/lockstep
bench_lockstep_SOURCES = bench/lockstep.c
bench_lockstep_LDADD = libcli.a libweft.a
EXTRA_DIST += bench/compare

# Built with the tests, and run by hand: see docs/guarantees.md.
check_PROGRAMS += bench/soak
bench_soak_CPPFLAGS = $(SUPPORT_INCLUDES)
bench_soak_LDFLAGS = $(SUPPORT_LINK_FLAGS)
bench_soak_LDADD = $(SUPPORT_LIBS)
bench_soak_DEPENDENCIES = tests/support/libsupport.a
bench_soak_SOURCES = bench/soak.c
