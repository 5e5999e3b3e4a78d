# The harness. A suite builds with these three variables.
SUPPORT_INCLUDES = $(AM_CPPFLAGS) -I$(srcdir)/tests
# The plugin must find the spy's fi_getinfo and fi_fabric ahead of libfabric's.
SUPPORT_LINK_FLAGS = -rdynamic
SUPPORT_LIBS = tests/support/libsupport.a $(FABRIC_LIBS)

check_LIBRARIES = tests/support/libsupport.a
tests_support_libsupport_a_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_support_libsupport_a_SOURCES = \
	tests/support/abi.h \
	tests/support/buffer.c \
	tests/support/buffer.h \
	tests/support/case.c \
	tests/support/case.h \
	tests/support/channel.c \
	tests/support/channel.h \
	tests/support/check.c \
	tests/support/check.h \
	tests/support/footprint.c \
	tests/support/footprint.h \
	tests/support/gpu.c \
	tests/support/gpu.h \
	tests/support/interpose.h \
	tests/support/job.c \
	tests/support/job.h \
	tests/support/link.c \
	tests/support/link.h \
	tests/support/log.c \
	tests/support/log.h \
	tests/support/mappings.c \
	tests/support/mappings.h \
	tests/support/messages.h \
	tests/support/net.c \
	tests/support/net.h \
	tests/support/payload.c \
	tests/support/payload.h \
	tests/support/peer.c \
	tests/support/peer.h \
	tests/support/process.c \
	tests/support/process.h \
	tests/support/properties.c \
	tests/support/properties.h \
	tests/support/provider_pools.c \
	tests/support/provider_pools.h \
	tests/support/random.h \
	tests/support/rank.c \
	tests/support/rank.h \
	tests/support/request.c \
	tests/support/request.h \
	tests/support/resources.c \
	tests/support/resources.h \
	tests/support/rig.c \
	tests/support/rig.h \
	tests/support/rma.c \
	tests/support/rma.h \
	tests/support/runner.c \
	tests/support/setup.c \
	tests/support/setup.h \
	tests/support/spy.c \
	tests/support/spy.h \
	tests/support/spy_internal.h \
	tests/support/spy_objects.c \
	tests/support/spy_posts.c \
	tests/support/stream.c \
	tests/support/stream.h \
	tests/support/suite.h \
	tests/support/wait.c \
	tests/support/wait.h
