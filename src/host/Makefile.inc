libweft_a_SOURCES += \
	src/host/device.c \
	src/host/device.h \
	src/host/grouping.c \
	src/host/grouping.h \
	src/host/host.c \
	src/host/host.h \
	src/host/stats_file.c \
	src/host/stats_file.h
