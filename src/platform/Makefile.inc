libweft_a_SOURCES += \
	src/platform/choices.c \
	src/platform/choices.h \
	src/platform/defaults.c \
	src/platform/defaults.h \
	src/platform/grant.c \
	src/platform/grant.h \
	src/platform/instance.c \
	src/platform/instance.h \
	src/platform/protocols.c \
	src/platform/protocols.h
