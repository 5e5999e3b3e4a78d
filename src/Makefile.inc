# All below the NCCL layer, which the weft command and the unit tests link too.
noinst_LIBRARIES += libweft.a
libweft_a_SOURCES = \
	src/base/bounds.h src/base/clock.h src/base/environment.c src/base/environment.h \
	src/base/hash.c src/base/hash.h src/base/list.h src/base/log.c src/base/log.h \
	src/base/macros.h src/base/pages.h src/base/parse.c src/base/parse.h src/base/pool.h \
	src/base/random.c src/base/random.h src/base/settings.c src/base/settings.h \
	src/base/slots.c src/base/slots.h src/base/status.h src/base/text.c src/base/text.h \
	src/base/thread.h src/fabric/discovery.c src/fabric/endpoint.c src/fabric/endpoint.h \
	src/fabric/errors.c src/fabric/errors.h src/fabric/headers.h src/fabric/options.h \
	src/fabric/post.h src/fabric/probe.c src/fabric/provider.h src/fabric/queue.c \
	src/fabric/queue.h src/fabric/rail.c src/fabric/rail.h src/fabric/registration.c \
	src/fabric/registration.h src/gpu/gpu.h src/memory/gpu_access.c src/memory/gpu_access.h \
	src/memory/monitor.c src/memory/monitor.h src/memory/region.c src/memory/region.h \
	src/memory/register.c src/memory/register.h src/memory/release_events.c \
	src/memory/release_events.h src/memory/stale_keys.c src/memory/stale_keys.h \
	src/platform/instance.c src/platform/instance.h src/topo/groups.c src/topo/groups.h \
	src/transport/advertise.c src/transport/advertise.h src/transport/communicator.c \
	src/transport/connection.c src/transport/connection.h src/transport/device.c \
	src/transport/device.h src/transport/dial.c src/transport/dial.h src/transport/eager.c \
	src/transport/eager.h src/transport/failure.c src/transport/failure.h \
	src/transport/fence.c src/transport/fence.h src/transport/flush.c src/transport/handle.c \
	src/transport/handle.h src/transport/handshake.c src/transport/handshake.h \
	src/transport/host.c src/transport/host.h src/transport/inbox.c src/transport/inbox.h \
	src/transport/keeper.c src/transport/keeper.h src/transport/lane.c src/transport/lane.h \
	src/transport/listener.c src/transport/listener.h src/transport/offers.c \
	src/transport/offers.h src/transport/operation.h src/transport/packet.c \
	src/transport/packet.h src/transport/peer.c src/transport/peer.h src/transport/port.c \
	src/transport/port.h src/transport/progress.c src/transport/progress.h \
	src/transport/receive.c src/transport/request.c src/transport/request.h \
	src/transport/route.c src/transport/route.h src/transport/send.c src/transport/tagged.c \
	src/transport/tagged.h src/transport/tenancy.c src/transport/tenancy.h \
	src/transport/transfer.c src/transport/transfer.h src/transport/transport.h \
	src/transport/unclaimed.c src/transport/unclaimed.h src/transport/wire.h \
	src/transport/write.c src/transport/write.h
if HAVE_CUDA
libweft_a_SOURCES += src/gpu/cuda.c
else
libweft_a_SOURCES += src/gpu/none.c
endif

# The libraries are only ever opened by name, so they need none of libtool's versioning.
execplugindir = $(libdir)
execplugin_PROGRAMS = libnccl-net-weft.so
libnccl_net_weft_so_SOURCES = \
	src/nccl/alias.c src/nccl/alias.h src/nccl/net.c src/nccl/plugin.c src/nccl/plugin.h \
	src/nccl/properties.c src/nccl/properties.h src/nccl/protocols.c src/nccl/protocols.h
libnccl_net_weft_so_LDADD = libweft.a $(FABRIC_LIBS) $(HWLOC_LIBS)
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
nccl_net_weft_libnccl_net_so_LDFLAGS = -shared -Wl,-soname,libnccl-net.so -Wl,--no-as-needed
