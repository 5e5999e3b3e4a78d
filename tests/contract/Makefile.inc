include tests/support/Makefile.inc

check_PROGRAMS += tests/contract/contract
TESTS += tests/contract/contract
EXTRA_DIST += tests/contract/README.md

tests_contract_contract_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_contract_contract_LDFLAGS = $(SUPPORT_LINK_FLAGS)
tests_contract_contract_LDADD = $(SUPPORT_LIBS)
tests_contract_contract_DEPENDENCIES = tests/support/libsupport.a
tests_contract_contract_SOURCES = \
	tests/contract/abort.c \
	tests/contract/bad_input.c \
	tests/contract/bootstrap.c \
	tests/contract/eager.c \
	tests/contract/errors.c \
	tests/contract/flush.c \
	tests/contract/gpu_memory.c \
	tests/contract/handshake.c \
	tests/contract/layout.c \
	tests/contract/lifetime.c \
	tests/contract/main.c \
	tests/contract/matching.c \
	tests/contract/ordering.c \
	tests/contract/progress.c \
	tests/contract/queues.c \
	tests/contract/rails.c \
	tests/contract/regions.c \
	tests/contract/sizes.c \
	tests/contract/threads.c \
	tests/contract/traffic_class.c \
	tests/contract/versions.c
