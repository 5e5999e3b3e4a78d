check_PROGRAMS += tests/fleet/fleet
tests_fleet_fleet_SOURCES = tests/fleet/fleet.c
tests_fleet_fleet_LDADD = libcli.a libweft.a

EXTRA_DIST += \
	tests/fleet/conftest.py \
	tests/fleet/fleet_program.py \
	tests/fleet/kubernetes_api.py \
	tests/fleet/launcher_servers.py \
	tests/fleet/test_command_lines.py \
	tests/fleet/test_host_lists.py \
	tests/fleet/test_real_launchers.py \
	tests/fleet/test_running.py
