EXTRA_DIST += tests/rigs tests/stack/test_stack.py tests/stack/jobs.py tests/stack/cases.py \
	tests/stack/evidence.py tests/stack/order_cases.py tests/stack/outage_cases.py \
	tests/stack/nccl.leaks tests/stack/topology_cases.py tests/stack/onesided_cases.py \
	tests/stack/test_onesided.py tests/stack/test_signal_ways.py
