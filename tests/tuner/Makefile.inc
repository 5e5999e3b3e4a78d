# These join other suites, and so run under the sanitizers too.
tests_unit_unit_SOURCES += \
	src/nccl/tuner_variable.c \
	tests/tuner/builtin.c \
	tests/tuner/fixture.c \
	tests/tuner/fixture.h \
	tests/tuner/tables.c
tests_contract_contract_SOURCES += tests/tuner/interfaces.c tests/tuner/layout.c
tests_sweep_sweep_SOURCES += tests/tuner/sweep.c
EXTRA_DIST += tests/stack/contrary.tuner tests/stack/tuner_cases.py
tests_simulation_simulation_SOURCES += src/nccl/tuner_variable.c
