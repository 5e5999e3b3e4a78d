libweft_a_SOURCES += \
	src/topo/loader.c \
	src/topo/loader.h \
	src/topo/capture.c \
	src/topo/capture.h \
	src/topo/cards.c \
	src/topo/cards.h \
	src/topo/groups.c \
	src/topo/groups.h \
	src/topo/nccl_xml.c \
	src/topo/nccl_xml.h \
	src/topo/shortfall.c \
	src/topo/shortfall.h \
	src/topo/tree.c \
	src/topo/tree.h
