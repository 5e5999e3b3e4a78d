libweft_a_SOURCES += \
	src/memory/cpu_view.c \
	src/memory/cpu_view.h \
	src/memory/gpu_access.c \
	src/memory/gpu_access.h \
	src/memory/gpu_mapping.c \
	src/memory/gpu_mapping.h \
	src/memory/mapping_proof.c \
	src/memory/mapping_proof.h \
	src/memory/monitor.c \
	src/memory/monitor.h \
	src/memory/region.c \
	src/memory/region.h \
	src/memory/register.c \
	src/memory/register.h \
	src/memory/release_events.c \
	src/memory/release_events.h \
	src/memory/spans.c \
	src/memory/spans.h \
	src/memory/stale_keys.c \
	src/memory/stale_keys.h
