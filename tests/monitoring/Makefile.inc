EXTRA_DIST += tests/monitoring/servers.py tests/monitoring/test_exporter.py
