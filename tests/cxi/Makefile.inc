# docs/slingshot.md describes these. tests/test_programs.py runs them.
check_PROGRAMS += tests/cxi/cxi tests/cxi/libcxi-wrapper.so

tests_cxi_cxi_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_cxi_cxi_LDFLAGS = $(SUPPORT_LINK_FLAGS)
tests_cxi_cxi_LDADD = $(SUPPORT_LIBS)
tests_cxi_cxi_DEPENDENCIES = tests/support/libsupport.a
tests_cxi_cxi_SOURCES = tests/contract/main.c tests/cxi/plugin.c tests/cxi/rules.c

# It has a hidden copy of the few parts of the harness that it uses.
tests_cxi_libcxi_wrapper_so_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_cxi_libcxi_wrapper_so_LDFLAGS = -shared
tests_cxi_libcxi_wrapper_so_LDADD = $(SUPPORT_LIBS)
tests_cxi_libcxi_wrapper_so_DEPENDENCIES = tests/support/libsupport.a
tests_cxi_libcxi_wrapper_so_SOURCES = \
	tests/cxi/wrapper/discovery.c \
	tests/cxi/wrapper/endpoints.c \
	tests/cxi/wrapper/gpu.c \
	tests/cxi/wrapper/posts.c \
	tests/cxi/wrapper/queues.c \
	tests/cxi/wrapper/regions.c \
	tests/cxi/wrapper/wrapper.h
