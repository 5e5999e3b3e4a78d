EXTRA_DIST += tests/rigs
