EXTRA_DIST += tests/install/test_libraries.py tests/install/launchers tests/install/test_install.py tests/install/test_make.py
EXTRA_DIST += tests/install/test_wheel.py
