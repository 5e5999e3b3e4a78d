check_PROGRAMS += bench/driver/lockstep
bench_driver_lockstep_SOURCES = bench/driver/main.c \
	bench/driver/batch.c bench/driver/batch.h \
	bench/driver/baton.c bench/driver/baton.h \
	bench/driver/burst.c bench/driver/burst.h \
	bench/driver/crowd.c bench/driver/crowd.h \
	bench/driver/progress_thread_gate.c bench/driver/progress_thread_gate.h \
	bench/driver/meter.c bench/driver/meter.h \
	bench/driver/phase.c bench/driver/phase.h
bench_driver_lockstep_LDADD = libcli.a libweft.a $(JSON_LIBS)

check_PROGRAMS += bench/stopwatch/stopwatch
bench_stopwatch_stopwatch_SOURCES = bench/stopwatch/main.c \
	bench/stopwatch/host.c bench/stopwatch/host.h \
	bench/stopwatch/pace.c bench/stopwatch/pace.h \
	bench/stopwatch/plan.c bench/stopwatch/plan.h \
	bench/stopwatch/put_round.c bench/stopwatch/put_round.h \
	bench/stopwatch/round.c bench/stopwatch/round.h
bench_stopwatch_stopwatch_LDADD = libcli.a libweft.a $(JSON_LIBS)

check_PROGRAMS += bench/floor/libfloor.so
bench_floor_libfloor_so_SOURCES = bench/floor/floor.c bench/floor/port.c bench/floor/port.h
bench_floor_libfloor_so_LDFLAGS = -shared
bench_floor_libfloor_so_LDADD = $(FABRIC_LIBS)

EXTRA_DIST += bench/why
EXTRA_DIST += bench/budget bench/budgets.txt bench/compare bench/failover bench/profile bench/wire \
	bench/measures/budgets.py \
	bench/measures/callgrind.py \
	bench/measures/collectives.py \
	bench/measures/comparison.py \
	bench/measures/counts.py \
	bench/measures/experiments.py \
	bench/measures/failover.py \
	bench/measures/floor.py \
	bench/measures/goals.py \
	bench/measures/hotspots.py \
	bench/measures/lockstep.py \
	bench/measures/modelled.py \
	bench/measures/network.py \
	bench/measures/one_sided.py \
	bench/measures/page.py \
	bench/measures/plot.py \
	bench/measures/rig.py \
	bench/measures/runs.py \
	bench/measures/scale.py \
	bench/measures/startup.py \
	bench/measures/sweep.py \
	bench/measures/sweep_plot.py \
	bench/measures/table.py \
	bench/measures/times.py

# Built with the tests, and run by hand: see docs/guarantees.md.
check_PROGRAMS += bench/soak
bench_soak_CPPFLAGS = $(SUPPORT_INCLUDES)
bench_soak_LDFLAGS = $(SUPPORT_LINK_FLAGS)
bench_soak_LDADD = $(SUPPORT_LIBS)
bench_soak_DEPENDENCIES = tests/support/libsupport.a
bench_soak_SOURCES = bench/soak.c

check_PROGRAMS += bench/outage
bench_outage_CPPFLAGS = $(SUPPORT_INCLUDES)
bench_outage_LDFLAGS = $(SUPPORT_LINK_FLAGS)
bench_outage_LDADD = $(SUPPORT_LIBS)
bench_outage_DEPENDENCIES = tests/support/libsupport.a
bench_outage_SOURCES = bench/outage.c tests/outages/outages.c
