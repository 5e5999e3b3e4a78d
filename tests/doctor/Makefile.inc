check_PROGRAMS += tests/doctor/libpretend.so
tests_doctor_libpretend_so_SOURCES = tests/doctor/pretend.c
tests_doctor_libpretend_so_CPPFLAGS = $(SUPPORT_INCLUDES)
tests_doctor_libpretend_so_LDFLAGS = -shared

EXTRA_DIST += tests/doctor/doctor_host.py tests/doctor/test_doctor.py
