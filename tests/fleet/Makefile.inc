check_PROGRAMS += tests/fleet/fleet
tests_fleet_fleet_SOURCES = tests/fleet/fleet.c
tests_fleet_fleet_LDADD = libcli.a libweft.a
