TESTS += tests/topo/run
EXTRA_DIST += tests/topo/run tests/topo/cases.py tests/topo/machines.py
