check_PROGRAMS += tests/stats/stats
TESTS += tests/stats/stats
EXTRA_DIST += tests/stats/test_stats.py

tests_stats_stats_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_stats_stats_LDFLAGS = $(SUPPORT_LINK_FLAGS)
tests_stats_stats_LDADD = $(SUPPORT_LIBS)
tests_stats_stats_DEPENDENCIES = tests/support/libsupport.a
tests_stats_stats_SOURCES = \
	tests/contract/main.c \
	tests/stats/profiler.c \
	tests/stats/stats_file.c

# For real NCCL to load, by its default name.
check_PROGRAMS += tests/stats/libnccl-profiler.so
tests_stats_libnccl_profiler_so_SOURCES = tests/stats/profiler_plugin.c
tests_stats_libnccl_profiler_so_LDFLAGS = -shared
EXTRA_DIST += tests/stack/profiler_cases.py
