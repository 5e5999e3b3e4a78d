# `make check` builds these. They need a GPU or a stand-in, so scripts/check-gpu runs them.
if HAVE_CUDA
check_PROGRAMS += tests/gpu/all-reduce tests/gpu/driver-calls
endif

tests_gpu_all_reduce_SOURCES = tests/gpu/all_reduce.c tests/gpu/sweep.c tests/gpu/sweep.h \
	tests/gpu/driver.c tests/gpu/driver.h

tests_gpu_driver_calls_SOURCES = tests/gpu/driver_calls.c tests/gpu/cases.c tests/gpu/cases.h \
	tests/gpu/observe.c tests/gpu/observe.h tests/gpu/driver.c tests/gpu/driver.h
tests_gpu_driver_calls_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests/rigs/softefa/include
tests_gpu_driver_calls_LDADD = libweft.a

EXTRA_DIST += tests/gpu/check-gpu tests/gpu/cluster.sh tests/gpu/compare.awk tests/gpu/ddp.py \
	tests/gpu/signals.cu tests/gpu/signals.sh tests/gpu/one-gpu/nvcc \
	tests/gpu/softefa.sh tests/gpu/one-gpu/nvidia-smi tests/gpu/one-gpu/python \
	tests/gpu/two-hosts/all_reduce_perf tests/gpu/two-hosts/mpirun tests/gpu/test_check_gpu.py
