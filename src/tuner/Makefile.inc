libweft_a_SOURCES += \
	src/tuner/builtin.h \
	src/tuner/plan.c \
	src/tuner/plan.h \
	src/tuner/table.h \
	src/tuner/table_text.c \
	src/tuner/table_text.h \
	src/tuner/tuning.c \
	src/tuner/tuning.h
libnccl_net_weft_so_SOURCES += src/nccl/tuner.c src/nccl/tuner_variable.c \
	src/nccl/tuner_variable.h
noinst_HEADERS += include/nccl/tuner.h
EXTRA_DIST += bench/tuner-survey
