EXTRA_DIST += tests/install/aarch64.sh tests/install/launchers tests/install/suites.sh
