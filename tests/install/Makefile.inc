EXTRA_DIST += tests/install/aarch64.sh tests/install/suites.sh
