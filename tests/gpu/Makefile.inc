# `make check` builds these. They need a GPU or a stand-in, so scripts/check-gpu runs them.
if HAVE_CUDA
check_PROGRAMS += tests/gpu/all-reduce
endif

tests_gpu_all_reduce_SOURCES = tests/gpu/all_reduce.c tests/gpu/sweep.c tests/gpu/sweep.h \
	tests/gpu/driver.c tests/gpu/driver.h

EXTRA_DIST += tests/gpu/check-gpu tests/gpu/ddp.py
