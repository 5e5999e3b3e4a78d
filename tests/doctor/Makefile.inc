check_PROGRAMS += tests/doctor/libpretend.so
tests_doctor_libpretend_so_SOURCES = tests/doctor/pretend.c
tests_doctor_libpretend_so_LDFLAGS = -shared

TESTS += tests/doctor/run
EXTRA_DIST += tests/doctor/run tests/doctor/cases.py tests/doctor/harness.py
