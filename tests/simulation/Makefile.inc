check_PROGRAMS += tests/simulation/simulation
TESTS += tests/simulation/simulation
EXTRA_DIST += tests/simulation/README.md tests/simulation/fuzz tests/simulation/wrapped
EXTRA_DIST += tests/model/README.md tests/model/failover.pml tests/model/test_model.py

# The program has its own libfabric, PCI tree and GPU, so it takes none of those from libweft.a.
# It links the plugin's objects, but for the one that tests/tuner/Makefile.inc gives it.
SIMULATED_PLUGIN = $(filter-out %/tuner_variable.o,$(libnccl_net_weft_so_OBJECTS)) libweft.a
tests_simulation_simulation_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_simulation_simulation_LDADD = $(SIMULATED_PLUGIN) $(HWLOC_LIBS)
tests_simulation_simulation_LDFLAGS = -Wl,@$(srcdir)/tests/simulation/wrapped
tests_simulation_simulation_DEPENDENCIES = $(SIMULATED_PLUGIN) tests/simulation/wrapped
tests_simulation_simulation_SOURCES = \
	tests/support/check.c tests/support/log.c tests/support/net.c tests/support/payload.c \
	tests/support/process.c tests/support/runner.c \
	tests/simulation/arena.c \
	tests/simulation/arena.h \
	tests/simulation/audit.c \
	tests/simulation/audit.h \
	tests/simulation/copies.c \
	tests/simulation/crowds.c \
	tests/simulation/delivery.c \
	tests/simulation/directed.h \
	tests/simulation/discovery.c \
	tests/simulation/endpoints.c \
	tests/simulation/failover.c \
	tests/simulation/flow.c \
	tests/simulation/flow.h \
	tests/simulation/groups/conduct.c \
	tests/simulation/groups/malformed.c \
	tests/simulation/groups/members.c \
	tests/simulation/groups/memory.c \
	tests/simulation/groups/model.h \
	tests/simulation/groups/operations.c \
	tests/simulation/groups/races.c \
	tests/simulation/groups/scene.c \
	tests/simulation/groups/scene.h \
	tests/simulation/groups/signals.c \
	tests/simulation/groups/troubles.c \
	tests/simulation/groups/world.c \
	tests/simulation/hardware.c \
	tests/simulation/holdings.c \
	tests/simulation/info.c \
	tests/simulation/jobs.c \
	tests/simulation/liveness.c \
	tests/simulation/machine.c \
	tests/simulation/machine.h \
	tests/simulation/main.c \
	tests/simulation/malformed.c \
	tests/simulation/network.c \
	tests/simulation/objects.c \
	tests/simulation/objects.h \
	tests/simulation/outages.c \
	tests/simulation/outages.h \
	tests/simulation/pair.c \
	tests/simulation/pair.h \
	tests/simulation/personality.c \
	tests/simulation/personality.h \
	tests/simulation/posts.c \
	tests/simulation/provider.h \
	tests/simulation/queues.c \
	tests/simulation/regions.c \
	tests/simulation/run.c \
	tests/simulation/run.h \
	tests/simulation/seeds.c \
	tests/simulation/seeds.h \
	tests/simulation/fast_paths.c \
	tests/simulation/task.c \
	tests/simulation/task.h \
	tests/simulation/troubles.c \
	tests/simulation/wire.h \
	tests/simulation/world.c

# tests/simulation/fuzz links these with clang. Here they are only compiled, to keep them sound.
check_LIBRARIES += tests/simulation/libfuzz.a
tests_simulation_libfuzz_a_CPPFLAGS = $(tests_simulation_simulation_CPPFLAGS)
tests_simulation_libfuzz_a_SOURCES = \
	tests/simulation/fuzz.c \
	tests/simulation/fuzz.h \
	tests/simulation/fuzz_group.c \
	tests/simulation/fuzz_handle.c \
	tests/simulation/fuzz_immediate.c \
	tests/simulation/fuzz_message.c \
	tests/simulation/fuzz_pair.c
