# All below the NCCL layer, which the weft command and the unit tests link too.
noinst_LIBRARIES += libweft.a
libweft_a_SOURCES =

include src/base/Makefile.inc
include src/gpu/Makefile.inc
include src/fabric/Makefile.inc
include src/platform/Makefile.inc
include src/topo/Makefile.inc
include src/memory/Makefile.inc
include src/wire/Makefile.inc
include src/host/Makefile.inc
include src/transport/Makefile.inc
include src/nccl/Makefile.inc
include src/tuner/Makefile.inc
include src/cli/Makefile.inc
