check_PROGRAMS += tests/tune/ask
tests_tune_ask_SOURCES = tests/tune/ask.c
tests_tune_ask_LDADD = libweft.a

EXTRA_DIST += tests/tune/pretend_job.py tests/tune/test_tune.py
