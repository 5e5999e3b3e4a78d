libweft_a_SOURCES += src/gpu/gdrcopy.c src/gpu/gdrcopy.h src/gpu/gpu.h
if HAVE_CUDA
libweft_a_SOURCES += src/gpu/cuda.c
else
libweft_a_SOURCES += src/gpu/none.c
endif
