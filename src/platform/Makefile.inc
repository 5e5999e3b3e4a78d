libweft_a_SOURCES += \
	src/platform/instance.c \
	src/platform/instance.h
