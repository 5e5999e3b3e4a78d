EXTRA_DIST += .ci/run docs pyproject.toml scripts/check-gpu scripts/coverage scripts/demo scripts/lib \
	scripts/lint scripts/test scripts/wheel
