# All of the command but its entry points, so that the benchmarks can share it.
noinst_LIBRARIES += libcli.a
libcli_a_SOURCES = \
	src/cli/arguments.c src/cli/arguments.h \
	src/cli/channel.c src/cli/channel.h \
	src/cli/complain.c src/cli/complain.h \
	src/cli/json.c src/cli/json.h \
	src/cli/payload.c src/cli/payload.h \
	src/cli/tcp.c src/cli/tcp.h \
	src/cli/terminal.c src/cli/terminal.h \
	src/cli/worker.c src/cli/worker.h \
	src/cli/fleet/answers.c src/cli/fleet/answers.h \
	src/cli/fleet/child.c src/cli/fleet/child.h \
	src/cli/fleet/fleet.c src/cli/fleet/fleet.h \
	src/cli/fleet/host_file.c src/cli/fleet/host_file.h \
	src/cli/fleet/host_list.c src/cli/fleet/host_list.h \
	src/cli/fleet/launch.c src/cli/fleet/launch.h \
	src/cli/fleet/launcher.c src/cli/fleet/launcher.h \
	src/cli/fleet/options.c src/cli/fleet/options.h \
	src/cli/fleet/queue.c src/cli/fleet/queue.h \
	src/cli/fleet/run.c src/cli/fleet/run.h \
	src/cli/fleet/srun.c src/cli/fleet/srun.h \
	src/cli/fleet/task.h \
	src/cli/fleet/words.c src/cli/fleet/words.h \
	src/cli/perf/buffer.c src/cli/perf/buffer.h \
	src/cli/perf/flow.c src/cli/perf/flow.h \
	src/cli/perf/frames.c src/cli/perf/frames.h \
	src/cli/perf/gpu_reader.c src/cli/perf/gpu_reader.h \
	src/cli/perf/group.c src/cli/perf/group.h \
	src/cli/perf/link.c src/cli/perf/link.h \
	src/cli/perf/measure.c src/cli/perf/measure.h \
	src/cli/perf/options.c src/cli/perf/options.h \
	src/cli/perf/parameters.h \
	src/cli/perf/plugin.c src/cli/perf/plugin.h \
	src/cli/perf/proxy.c src/cli/perf/proxy.h \
	src/cli/perf/put_round.c src/cli/perf/put_round.h \
	src/cli/perf/report.c src/cli/perf/report.h \
	src/cli/perf/round.c src/cli/perf/round.h \
	src/cli/perf/words.c src/cli/perf/words.h

bin_PROGRAMS += weft
weft_SOURCES = \
	src/cli/main.c src/cli/commands.h \
	src/cli/addresses.c src/cli/addresses.h \
	src/cli/check/check.c \
	src/cli/check/blame.c src/cli/check/blame.h \
	src/cli/check/grading.c src/cli/check/grading.h \
	src/cli/check/intake.c src/cli/check/intake.h \
	src/cli/check/odd.c src/cli/check/odd.h \
	src/cli/check/page.c src/cli/check/page.h \
	src/cli/check/pairing.c src/cli/check/pairing.h \
	src/cli/check/print.c src/cli/check/print.h \
	src/cli/check/remarks.c src/cli/check/remarks.h \
	src/cli/check/round.c src/cli/check/round.h \
	src/cli/check/site.c src/cli/check/site.h \
	src/cli/discovery.c src/cli/discovery.h \
	src/cli/doctor/doctor.c \
	src/cli/doctor/efa.c src/cli/doctor/efa.h \
	src/cli/doctor/inventory.c src/cli/doctor/inventory.h \
	src/cli/doctor/local.c src/cli/doctor/local.h \
	src/cli/doctor/meeting.c src/cli/doctor/meeting.h \
	src/cli/doctor/nccl.c src/cli/doctor/nccl.h \
	src/cli/doctor/one_sided.c src/cli/doctor/one_sided.h \
	src/cli/doctor/peer.c src/cli/doctor/peer.h \
	src/cli/doctor/print.c src/cli/doctor/print.h \
	src/cli/doctor/rails.c src/cli/doctor/rails.h \
	src/cli/doctor/report.c src/cli/doctor/report.h \
	src/cli/doctor/rlimits.c src/cli/doctor/rlimits.h \
	src/cli/doctor/stage.c src/cli/doctor/stage.h \
	src/cli/doctor/trial.c src/cli/doctor/trial.h \
	src/cli/doctor/variables.c src/cli/doctor/variables.h \
	src/cli/doctor/verbs.c src/cli/doctor/verbs.h \
	src/cli/env.c \
	src/cli/info.c \
	src/cli/json_reader.c src/cli/json_reader.h \
	src/cli/own_plugin.c src/cli/own_plugin.h \
	src/cli/perf/perf.c \
	src/cli/report_command.c src/cli/report_command.h \
	src/cli/run/forwarding.c src/cli/run/forwarding.h \
	src/cli/run/run.c \
	src/cli/run/selection.c src/cli/run/selection.h \
	src/cli/stats/clients.c src/cli/stats/clients.h \
	src/cli/stats/evidence.c src/cli/stats/evidence.h \
	src/cli/stats/waiting.c src/cli/stats/waiting.h \
	src/cli/stats/export.c src/cli/stats/export.h \
	src/cli/stats/exporter.c src/cli/stats/exporter.h \
	src/cli/stats/metrics.c src/cli/stats/metrics.h \
	src/cli/stats/prometheus.c src/cli/stats/prometheus.h \
	src/cli/stats/snapshot.c src/cli/stats/snapshot.h \
	src/cli/stats/stats.c \
	src/cli/stats/survey.c src/cli/stats/survey.h \
	src/cli/stats/view.c src/cli/stats/view.h \
	src/cli/topo.c \
	src/cli/topo_report.c src/cli/topo_report.h \
	src/cli/tune/baseline.c src/cli/tune/baseline.h \
	src/cli/tune/compare.c src/cli/tune/compare.h \
	src/cli/tune/findings.c src/cli/tune/findings.h \
	src/cli/tune/flaws.c src/cli/tune/flaws.h \
	src/cli/tune/label.c src/cli/tune/label.h \
	src/cli/tune/launch.c src/cli/tune/launch.h \
	src/cli/tune/merge.c src/cli/tune/merge.h \
	src/cli/tune/nccl_log.c src/cli/tune/nccl_log.h \
	src/cli/tune/options.c src/cli/tune/options.h \
	src/cli/tune/output.c src/cli/tune/output.h \
	src/cli/tune/report.c src/cli/tune/report.h \
	src/cli/tune/run.c src/cli/tune/run.h \
	src/cli/tune/saved.c src/cli/tune/saved.h \
	src/cli/tune/sweep.c src/cli/tune/sweep.h \
	src/cli/tune/table_file.c src/cli/tune/table_file.h \
	src/cli/tune/tune.c
weft_SOURCES += \
	src/cli/why/absence.c src/cli/why/absence.h \
	src/cli/array.h \
	src/cli/why/cluster.c src/cli/why/cluster.h \
	src/cli/why/collectives.c src/cli/why/collectives.h \
	src/cli/why/diagnosis.c src/cli/why/diagnosis.h \
	src/cli/why/folder.c src/cli/why/folder.h \
	src/cli/why/gather.c src/cli/why/gather.h \
	src/cli/why/job.c src/cli/why/job.h \
	src/cli/why/lag.c src/cli/why/lag.h \
	src/cli/why/paths.c src/cli/why/paths.h \
	src/cli/why/print.c src/cli/why/print.h \
	src/cli/why/ras.c src/cli/why/ras.h \
	src/cli/why/ras_client.c src/cli/why/ras_client.h \
	src/cli/why/settings.c src/cli/why/settings.h \
	src/cli/why/stragglers.c src/cli/why/stragglers.h \
	src/cli/texts.c src/cli/texts.h \
	src/cli/why/verdict.c src/cli/why/verdict.h \
	src/cli/why/waits.c src/cli/why/waits.h \
	src/cli/why/why.c
weft_CPPFLAGS = $(AM_CPPFLAGS) -DLIBDIR='"$(libdir)"'
weft_LDADD = libcli.a libweft.a $(JSON_LIBS) $(EVENT_LIBS) $(FABRIC_RUNPATH) $(HWLOC_RUNPATH)
# LIBDIR changes with the prefix.
$(weft_OBJECTS): Makefile

# Made from the command's own --help and settings, so a cross build has none.
if !CROSS_COMPILING
man1_MANS = weft.1
endif
CLEANFILES += weft.1
EXTRA_DIST += src/cli/manual.awk src/cli/manual.roff

weft.1: weft$(EXEEXT) src/cli/manual.awk src/cli/manual.roff
	$(AM_V_GEN)$(AWK) -v weft=./weft -v version=$(VERSION) -f $(srcdir)/src/cli/manual.awk \
		$(srcdir)/src/cli/manual.roff >$@.tmp
	$(AM_V_at)mv $@.tmp $@

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = src/cli/weft.bash

check_PROGRAMS += tests/cli/libfaulty.so
tests_cli_libfaulty_so_SOURCES = tests/cli/faulty_plugin.c
tests_cli_libfaulty_so_LDFLAGS = -shared

EXTRA_DIST += tests/cli/test_command.py
