EXTRA_DIST += tests/check/pretend_doctor.awk tests/check/test_check_live.py \
	tests/check/test_check_pretended.py
