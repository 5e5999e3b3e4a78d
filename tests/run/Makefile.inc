EXTRA_DIST += tests/run/test_weft_run.py tests/run/test_enable.py
