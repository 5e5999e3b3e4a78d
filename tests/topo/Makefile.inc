EXTRA_DIST += tests/topo/machines.py tests/topo/test_catalog.py tests/topo/test_topo.py
EXTRA_DIST += tests/docs/test_links.py
