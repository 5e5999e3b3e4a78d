# Not in TESTS: tests/test_programs.py runs it.
check_PROGRAMS += tests/onesided/onesided
tests_onesided_onesided_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_onesided_onesided_LDFLAGS = $(SUPPORT_LINK_FLAGS)
tests_onesided_onesided_LDADD = $(SUPPORT_LIBS)
tests_onesided_onesided_DEPENDENCIES = tests/support/libsupport.a
tests_onesided_onesided_SOURCES = \
	tests/onesided/bad_input.c \
	tests/onesided/deadlines.c \
	tests/onesided/endings.c \
	tests/onesided/exchange.c \
	tests/onesided/exchange.h \
	tests/onesided/main.c \
	tests/onesided/ordering.c \
	tests/onesided/proxy.c \
	tests/onesided/proxy.h \
	tests/onesided/queues.c \
	tests/onesided/rails.c \
	tests/onesided/slow_rails.c \
	tests/onesided/tables.c \
	tests/onesided/team.c \
	tests/onesided/team.h \
	tests/onesided/ways.c \
	tests/onesided/windows.c
EXTRA_DIST += tests/onesided/README.md
