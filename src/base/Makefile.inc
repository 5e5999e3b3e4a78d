libweft_a_SOURCES += \
	src/base/bounds.h \
	src/base/clock.h \
	src/base/environment.c \
	src/base/environment.h \
	src/base/hash.c \
	src/base/hash.h \
	src/base/list.h \
	src/base/log.c \
	src/base/log.h \
	src/base/macros.h \
	src/base/pages.h \
	src/base/parse.c \
	src/base/parse.h \
	src/base/pool.h \
	src/base/random.c \
	src/base/random.h \
	src/base/settings.c \
	src/base/settings.h \
	src/base/slots.c \
	src/base/slots.h \
	src/base/status.h \
	src/base/text.c \
	src/base/text.h \
	src/base/thread.h
