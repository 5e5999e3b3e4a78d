libweft_a_SOURCES += \
	src/wire/addresses.c \
	src/wire/addresses.h \
	src/wire/job_settings.c \
	src/wire/job_settings.h \
	src/wire/rma.h src/wire/wire.h
