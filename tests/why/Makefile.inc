EXTRA_DIST += tests/why/hidden_faults.py tests/why/live_jobs.py tests/why/reports.py \
	tests/why/test_live.py tests/why/test_reports.py
