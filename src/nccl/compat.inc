# aws-ofi-nccl's file names, which only `make install-compat` installs. Each is an empty library that
# depends on the plugin. A link would not do: ldconfig lists a library only under its SONAME.
compatdir = $(libdir)
COMPAT_NAMES = libnccl-net.so libnccl-net-ofi.so libnccl-net-aws-ofi.so \
	libnccl-tuner-ofi.so libnccl-tuner-aws-ofi.so libnccl-ofi-tuner.so
COMPAT_FILES = $(COMPAT_NAMES:%=nccl-compat/%)
IS_WEFTS = grep -qs libnccl-net-weft.so

noinst_DATA = $(COMPAT_FILES)
CLEANFILES += $(COMPAT_FILES)

$(COMPAT_FILES): $(nccl_net_weft_libnccl_net_so_OBJECTS) libnccl-net-weft.so Makefile
	@$(MKDIR_P) $(@D)
	$(AM_V_CCLD)$(LINK) -shared -Wl,-soname,$(@F) -Wl,-rpath,'$$ORIGIN:$(libdir)' \
		-Wl,--no-as-needed $(nccl_net_weft_libnccl_net_so_OBJECTS) libnccl-net-weft.so

.PHONY: install-compat uninstall-compat
install-compat: install
	@for name in $(COMPAT_NAMES); do \
		file="$(DESTDIR)$(compatdir)/$$name"; \
		{ test ! -e "$$file" && test ! -h "$$file"; } || $(IS_WEFTS) "$$file" || { \
			echo "$$file belongs to another plugin. Remove that plugin, or name" \
				"another directory with compatdir=DIR." >&2; \
			exit 1; }; \
	done
	$(MKDIR_P) "$(DESTDIR)$(compatdir)"
	$(INSTALL_PROGRAM) $(COMPAT_FILES) "$(DESTDIR)$(compatdir)"

uninstall-local: uninstall-compat
uninstall-compat:
	for name in $(COMPAT_NAMES); do \
		file="$(DESTDIR)$(compatdir)/$$name"; \
		! $(IS_WEFTS) "$$file" || rm -f "$$file"; \
	done
