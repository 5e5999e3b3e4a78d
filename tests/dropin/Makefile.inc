check_PROGRAMS += tests/dropin/dropin
TESTS += tests/dropin/dropin
EXTRA_DIST += tests/stack/test_dropin.py tests/stack/communicators.py

tests_dropin_dropin_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_dropin_dropin_LDFLAGS = $(SUPPORT_LINK_FLAGS)
tests_dropin_dropin_LDADD = $(SUPPORT_LIBS)
tests_dropin_dropin_DEPENDENCIES = tests/support/libsupport.a
tests_dropin_dropin_SOURCES = \
	tests/contract/main.c \
	tests/dropin/defaults.c \
	tests/dropin/mismatch.c \
	tests/dropin/pretence.c \
	tests/dropin/pretence.h \
	tests/dropin/scripts.c \
	tests/dropin/unusable.c
