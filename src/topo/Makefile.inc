libweft_a_SOURCES += \
	src/topo/groups.c \
	src/topo/groups.h
