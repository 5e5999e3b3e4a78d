check_PROGRAMS += tests/unit/unit
TESTS += tests/unit/unit

tests_unit_unit_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests -DDOCS='"$(abs_srcdir)/docs"'
tests_unit_unit_LDADD = libweft.a $(FABRIC_LIBS) $(HWLOC_LIBS)
tests_unit_unit_SOURCES = \
	src/nccl/topology_file.c \
	tests/unit/choices.c \
	tests/unit/containers.c \
	tests/unit/defaults.c \
	tests/unit/echo.c \
	tests/unit/fabric_errors.c \
	tests/unit/groups.c \
	tests/unit/tcp_check.c \
	tests/unit/lock.c \
	tests/unit/main.c \
	tests/unit/monitor.c \
	tests/unit/ofi_variables.c \
	tests/unit/protocols.c \
	tests/unit/settings.c \
	tests/unit/spans.c \
	tests/unit/stats_file.c \
	tests/unit/job_settings.c \
	tests/unit/topology_file.c \
	tests/unit/unit.h \
	tests/unit/wire.c
