libweft_a_SOURCES += \
	src/tuner/builtin.h \
	src/tuner/plan.c \
	src/tuner/plan.h \
	src/tuner/table.h \
	src/tuner/table_text.c \
	src/tuner/table_text.h \
	src/tuner/tuning.c \
	src/tuner/tuning.h
libnccl_net_weft_so_SOURCES += src/nccl/tuner.c src/nccl/tuner_variable.c \
	src/nccl/tuner_variable.h
noinst_HEADERS += include/nccl/tuner.h
nodist_libweft_a_SOURCES = builtin_tables.c
CLEANFILES += builtin_tables.c
EXTRA_DIST += src/tuner/embed.sed

# Installed only as a start for a site's own file.
dist_pkgdata_DATA = src/tuner/aws.tuner

builtin_tables.c: src/tuner/aws.tuner src/tuner/embed.sed
	$(AM_V_GEN)sed -f $(srcdir)/src/tuner/embed.sed $(srcdir)/src/tuner/aws.tuner >$@.tmp
	$(AM_V_at)mv $@.tmp $@
EXTRA_DIST += bench/tuner-survey
