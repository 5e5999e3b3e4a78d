EXTRA_DIST += tests/install/launchers tests/install/test_install.py tests/install/test_make.py
