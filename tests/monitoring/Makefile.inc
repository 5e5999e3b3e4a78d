EXTRA_DIST += \
	tests/monitoring/alert-cases.yml \
	tests/monitoring/servers.py \
	tests/monitoring/test_exporter.py \
	tests/monitoring/test_prometheus.py \
	tests/monitoring/test_service.py
