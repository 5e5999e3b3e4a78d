# The libraries are only ever opened by name, so they need none of libtool's versioning.
execplugindir = $(libdir)
execplugin_PROGRAMS = libnccl-net-weft.so
libnccl_net_weft_so_SOURCES = \
	src/nccl/topology_file.c src/nccl/topology_file.h \
	src/nccl/names.c src/nccl/names.h src/nccl/placeholder.c src/nccl/placeholder.h \
	src/nccl/caller.c src/nccl/caller.h \
	src/nccl/journal.c src/nccl/journal.h \
	src/nccl/context.c src/nccl/context.h src/nccl/profiler.c src/nccl/profiler.h \
	src/nccl/variables.c src/nccl/variables.h src/nccl/logger.c src/nccl/logger.h \
	src/nccl/alias.c src/nccl/alias.h src/nccl/net.c src/nccl/plugin.c src/nccl/plugin.h \
	src/nccl/groups.c src/nccl/groups.h src/nccl/rma.c \
	src/nccl/properties.c src/nccl/properties.h
libnccl_net_weft_so_LDADD = libweft.a $(FABRIC_RUNPATH) $(HWLOC_RUNPATH)
# nodelete: several NCCL releases unload a plugin whose code is still in use.
libnccl_net_weft_so_LDFLAGS = -shared -Wl,-soname,libnccl-net-weft.so -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/src/nccl/exports.map
EXTRA_libnccl_net_weft_so_DEPENDENCIES = src/nccl/exports.map
EXTRA_DIST += src/nccl/exports.map

# See src/nccl/alias.h.
execaliasdir = $(libdir)/nccl-net-weft
execalias_PROGRAMS = nccl-net-weft/libnccl-net.so
nccl_net_weft_libnccl_net_so_SOURCES = src/nccl/alias_library.c
nccl_net_weft_libnccl_net_so_LDADD = libnccl-net-weft.so
nccl_net_weft_libnccl_net_so_LDFLAGS = -shared -Wl,-soname,libnccl-net.so -Wl,--no-as-needed \
	-Wl,-rpath,'$$ORIGIN/..'

include src/nccl/compat.inc
