check_PROGRAMS += bench/lockstep
bench_lockstep_SOURCES = bench/lockstep.c
bench_lockstep_LDADD = libcli.a libweft.a

check_PROGRAMS += bench/driver/lockstep
bench_driver_lockstep_SOURCES = bench/driver/main.c \
	bench/driver/batch.c bench/driver/batch.h \
	bench/driver/baton.c bench/driver/baton.h \
	bench/driver/crowd.c bench/driver/crowd.h \
	bench/driver/keeper_gate.c bench/driver/keeper_gate.h \
	bench/driver/meter.c bench/driver/meter.h \
	bench/driver/phase.c bench/driver/phase.h
bench_driver_lockstep_LDADD = libcli.a libweft.a

EXTRA_DIST += bench/compare bench/profile \
	bench/measures/callgrind.py \
	bench/measures/hotspots.py \
	bench/measures/lockstep.py \
	bench/measures/rig.py

# Built with the tests, and run by hand: see docs/guarantees.md.
check_PROGRAMS += bench/soak
bench_soak_CPPFLAGS = $(SUPPORT_INCLUDES)
bench_soak_LDFLAGS = $(SUPPORT_LINK_FLAGS)
bench_soak_LDADD = $(SUPPORT_LIBS)
bench_soak_DEPENDENCIES = tests/support/libsupport.a
bench_soak_SOURCES = bench/soak.c
