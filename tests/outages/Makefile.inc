# Not in TESTS: tests/test_programs.py runs it.
check_PROGRAMS += tests/outages/outages
tests_outages_outages_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_outages_outages_LDFLAGS = $(SUPPORT_LINK_FLAGS)
tests_outages_outages_LDADD = $(SUPPORT_LIBS)
tests_outages_outages_DEPENDENCIES = tests/support/libsupport.a
tests_outages_outages_SOURCES = \
	tests/outages/rejoining.c \
	tests/outages/rails.c \
	tests/outages/slow_rails.c \
	tests/outages/fences.c \
	tests/outages/first_contact.c \
	tests/outages/silences.c \
	tests/outages/waits.c \
	tests/outages/deaths.c \
	tests/outages/main.c \
	tests/outages/outages.c \
	tests/outages/outages.h
EXTRA_DIST += tests/outages/README.md
