libweft_a_SOURCES += \
	src/fabric/bound_regions.c \
	src/fabric/bound_regions.h \
	src/fabric/discovery.c \
	src/fabric/endpoint.c \
	src/fabric/endpoint.h \
	src/fabric/errors.c \
	src/fabric/errors.h \
	src/fabric/headers.h \
	src/fabric/tcp_check.c \
	src/fabric/tcp_check.h \
	src/fabric/library.c \
	src/fabric/library.h \
	src/fabric/loader.c \
	src/fabric/loader.h \
	src/fabric/options.h \
	src/fabric/post.h \
	src/fabric/probe.c \
	src/fabric/provider.h \
	src/fabric/queue.c \
	src/fabric/queue.h \
	src/fabric/rail.c \
	src/fabric/rail.h \
	src/fabric/read_back.c \
	src/fabric/read_back.h \
	src/fabric/registration.c \
	src/fabric/registration.h
