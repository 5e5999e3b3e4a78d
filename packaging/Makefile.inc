dist_doc_DATA = README.md CHANGELOG.md
EXTRA_DIST += .dockerignore examples packaging/Dockerfile packaging/debian packaging/weft.spec.in
EXTRA_DIST += python/build_hook.py python/weft_nccl/__init__.py python/weft_nccl/__main__.py \
	python/weft_nccl/py.typed

# Every page and example is installed, so that a new one needs no line here.
install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(docdir)/docs" "$(DESTDIR)$(docdir)/examples"
	$(INSTALL_DATA) $(srcdir)/docs/*.md $(srcdir)/docs/*.svg "$(DESTDIR)$(docdir)/docs"
	$(INSTALL_DATA) $(srcdir)/examples/*.* "$(DESTDIR)$(docdir)/examples"

uninstall-hook:
	for file in `cd $(srcdir) && echo docs/*.md docs/*.svg examples/*.*`; do \
		rm -f "$(DESTDIR)$(docdir)/$$file"; \
	done

# The tarball has debian/ and the spec at its top, where the packaging tools look for them.
FILL_IN = sed -e 's/[@]VERSION@/$(VERSION)/' -e "s/[@]DATE@/`LC_ALL=C date -R`/"
dist-hook:
	cp -R $(srcdir)/packaging/debian "$(distdir)"
	chmod -R u+w "$(distdir)/debian"
	rm "$(distdir)/debian/changelog.in"
	$(FILL_IN) $(srcdir)/packaging/debian/changelog.in >"$(distdir)/debian/changelog"
	$(FILL_IN) $(srcdir)/packaging/weft.spec.in >"$(distdir)/weft.spec"
