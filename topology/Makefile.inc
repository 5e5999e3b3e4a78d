EXTRA_DIST += topology/README.md topology/cards.ini topology/catalog.py topology/describe.py \
	topology/embed.awk topology/instances topology/tabulate.py

# Installed only as a start for a site's own file.
dist_pkgdata_DATA = topology/aws.tuner

nodist_libweft_a_SOURCES = builtin_tables.c
CLEANFILES += builtin_tables.c

# A pattern, so that a new instance type needs no line here.
TOPOLOGY_FILES = $(srcdir)/topology/instances/*.ini $(srcdir)/topology/cards.ini \
	$(srcdir)/topology/aws.tuner

# The directory's own time shows that a file has been removed.
builtin_tables.c: $(TOPOLOGY_FILES) $(srcdir)/topology/instances $(srcdir)/topology/embed.awk
	$(AM_V_GEN)$(AWK) -f $(srcdir)/topology/embed.awk $(TOPOLOGY_FILES) >$@.tmp
	$(AM_V_at)mv $@.tmp $@
