# Not in TESTS: tests/test_programs.py runs it, mostly on the software EFA.
check_PROGRAMS += tests/faults/faults
tests_faults_faults_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_faults_faults_LDFLAGS = $(SUPPORT_LINK_FLAGS)
tests_faults_faults_LDADD = $(SUPPORT_LIBS)
tests_faults_faults_DEPENDENCIES = tests/support/libsupport.a
tests_faults_faults_SOURCES = \
	src/base/lock.c \
	tests/contract/main.c \
	tests/faults/abort.c \
	tests/faults/crowds.c \
	tests/faults/dead_device.c \
	tests/faults/deregistration.c \
	tests/faults/descriptors.c \
	tests/faults/footprint.c \
	tests/faults/limits.c \
	tests/faults/pools.c \
	tests/faults/pools.h \
	tests/faults/posts.c \
	tests/faults/processes.c \
	tests/faults/releases.c \
	tests/faults/secrets.c \
	tests/faults/storms.c
