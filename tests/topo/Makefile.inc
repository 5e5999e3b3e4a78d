TESTS += tests/topo/run
EXTRA_DIST += tests/topo/run tests/topo/cases.py tests/topo/machines.py
EXTRA_DIST += tests/topo/test_catalog.py tests/docs/test_links.py
