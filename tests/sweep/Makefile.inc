check_PROGRAMS += tests/sweep/sweep
EXTRA_DIST += tests/sweep/README.md

SWEEP_WRAPPED = malloc calloc realloc free mmap munmap pthread_create pthread_join open eventfd \
	syscall ioctl realpath dlopen dlsym hwloc_topology_init hwloc_topology_load \
	hwloc_topology_destroy fi_getinfo fi_dupinfo fi_freeinfo fi_fabric clock_gettime nanosleep \
	sem_clockwait memfd_create

# The harness is compiled again: without the spy's hooks, and without two names that weft has too.
tests_sweep_sweep_CPPFLAGS = $(SUPPORT_INCLUDES) -Dgpu_enter=stand_in_enter -Dgpu_free=stand_in_free
tests_sweep_sweep_LDFLAGS = -rdynamic $(SWEEP_WRAPPED:%=-Wl,--wrap=%)
tests_sweep_sweep_DEPENDENCIES = $(libnccl_net_weft_so_OBJECTS) libweft.a
tests_sweep_sweep_LDADD = $(tests_sweep_sweep_DEPENDENCIES) $(FABRIC_LIBS) $(HWLOC_LIBS)
tests_sweep_sweep_SOURCES = \
	tests/support/buffer.c \
	tests/support/case.c \
	tests/support/check.c \
	tests/support/gpu.c \
	tests/support/log.c \
	tests/support/mappings.c \
	tests/support/net.c \
	tests/support/payload.c \
	tests/support/process.c \
	tests/support/properties.c \
	tests/support/provider_pools.c \
	tests/support/request.c \
	tests/support/resources.c \
	tests/support/rig.c \
	tests/support/rma.c \
	tests/support/runner.c \
	tests/support/setup.c \
	tests/support/spy.c \
	tests/support/wait.c \
	tests/sweep/fault.c \
	tests/sweep/fault.h \
	tests/sweep/groups.c \
	tests/sweep/hook_cuda.c \
	tests/sweep/hook_objects.c \
	tests/sweep/hook_posts.c \
	tests/sweep/hook_queues.c \
	tests/sweep/hook_system.c \
	tests/sweep/hooks.h \
	tests/sweep/ledger.c \
	tests/sweep/ledger.h \
	tests/sweep/lockstep.c \
	tests/sweep/lockstep.h \
	tests/sweep/pair.c \
	tests/sweep/pair.h \
	tests/sweep/scenarios.c \
	tests/sweep/sweep.c \
	tests/sweep/sweep.h \
	tests/sweep/trial.c \
	tests/sweep/trial.h \
	tests/sweep/views.c
