#include "cli/tune/report.h"

#include <stdio.h>
#include <string.h>

#include "cli/complain.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "cli/tune/table_file.h"
#include "tuner/table_text.h"

static const char *const severity_names[] = { "note", "warning" };

static size_t kept_sizes(const struct job *job)
{
	size_t count = 0;

	for (size_t i = 0; i < job->point_count; i++)
		count += job->points[i].is_kept;
	return count;
}

static void print_title(FILE *out, const struct job *job)
{
	fprintf(out, "%s of %u ranks on %u node%s: a gain at %zu of %zu sizes",
		collective_name(job->collective), job->ranks, job->nodes,
		job->nodes == 1 ? "" : "s", kept_sizes(job), job->point_count);
}

static const char *verdict_of(const struct point *point, double min_gain)
{
	const struct sample *best = &point->samples[point->best];

	if (point->is_kept)
		return "kept";
	if (best->gain <= 0)
		return "no gain";
	if (best->most >= point->samples[DEFAULT].least)
		return "within the noise";
	return best->gain < min_gain ? "too small" : "no column left";
}

static void print_point(const struct point *point, double min_gain)
{
	const struct sample *usual = &point->samples[DEFAULT], *best = &point->samples[point->best];

	printf("%10s  %-15s %10.1f", table_file_size(point->bytes).text,
	       method_name(usual->ran) ?: "?", usual->median);
	if (point->best != DEFAULT)
		printf("  %-15s %10.1f %7.1f%% %6.1f%%  %s%s%s", candidate_name(point->best),
		       best->median, 100 * best->gain, 100 * best->noise,
		       terminal_colour(point->is_kept ? COLOUR_GOOD : COLOUR_PLAIN),
		       verdict_of(point, min_gain), terminal_colour(COLOUR_PLAIN));
	putchar('\n');
}

static void print_job(const struct job *job, double min_gain)
{
	fputs(terminal_colour(COLOUR_STRONG), stdout);
	print_title(stdout, job);
	printf("%s\n%10s  %-15s %10s  %-15s %10s %8s %7s\n", terminal_colour(COLOUR_PLAIN), "size",
	       "default", "time (us)", "best other", "time (us)", "gain", "noise");
	for (size_t i = 0; i < job->point_count; i++)
		print_point(&job->points[i], min_gain);
	putchar('\n');
}

static void print_path(const char *before, const char *path, const char *after)
{
	char *masked = must(strdup(path));

	text_mask_controls(masked);
	printf("%s%s%s", before, masked, after);
	free(masked);
}

static void print_finding(const struct tune_finding *finding)
{
	printf("%s%s%s [%s]: %s.\n",
	       terminal_colour(finding->severity == TUNE_WARNING ? COLOUR_WARNING : COLOUR_PLAIN),
	       severity_names[finding->severity], terminal_colour(COLOUR_PLAIN), finding->id,
	       finding->seen);
	if (finding->file)
		print_path("  In: ", finding->file, "\n");
	if (finding->fix)
		printf("  Fix: %s.\n", finding->fix);
}

void tune_report_print(const struct tune_report *report)
{
	size_t kept = 0;

	for (size_t i = 0; i < report->jobs.count; i++) {
		print_job(&report->jobs.items[i], report->min_gain);
		kept += kept_sizes(&report->jobs.items[i]);
	}
	for (size_t i = 0; i < report->findings.count; i++)
		print_finding(&report->findings.items[i]);
	if (report->findings.count)
		putchar('\n');
	if (report->outputs)
		print_path("The outputs are in ", report->outputs, ".\n");
	if (!report->table)
		puts(report->jobs.count ? "No table was written."
					: "Nothing could be compared, so no table was written.");
	else
		print_path(
			"Wrote ", report->table,
			kept ? ". To use it, give every rank its whole path in WEFT_TUNER_FILE.\n"
			     : ". Nothing gains, so it chooses as the default does.\n");
}

static void add_sample(struct json *json, const char *key, const struct point *point,
		       uint32_t candidate)
{
	const struct sample *sample = &point->samples[candidate];

	json_begin_object(json, key);
	json_string(json, "method",
		    candidate == DEFAULT ? method_name(sample->ran) : candidate_name(candidate));
	json_integer(json, "runs", sample->runs);
	json_number(json, "median_us", sample->median);
	json_number(json, "min_us", sample->least);
	json_number(json, "max_us", sample->most);
	if (candidate != DEFAULT) {
		json_number(json, "gain_percent", 100 * sample->gain);
		json_number(json, "noise_percent", 100 * sample->noise);
	}
	json_end_object(json);
}

static void add_point(struct json *json, const struct point *point)
{
	json_begin_object(json, NULL);
	json_integer(json, "size_bytes", (int64_t)point->bytes);
	json_string(json, "kept", point->is_kept ? candidate_name(point->best) : NULL);
	add_sample(json, "default", point, DEFAULT);
	json_begin_array(json, "methods");
	for (uint32_t candidate = 0; candidate < DEFAULT; candidate++)
		if (point->samples[candidate].runs)
			add_sample(json, NULL, point, candidate);
	json_end_array(json);
	json_end_object(json);
}

static void add_job(struct json *json, const struct job *job)
{
	json_begin_object(json, NULL);
	json_string(json, "collective", collective_name(job->collective));
	json_integer(json, "ranks", job->ranks);
	json_integer(json, "nodes", job->nodes);
	json_begin_array(json, "sizes");
	for (size_t i = 0; i < job->point_count; i++)
		add_point(json, &job->points[i]);
	json_end_array(json);
	json_end_object(json);
}

static void add_finding(struct json *json, const struct tune_finding *finding)
{
	json_begin_object(json, NULL);
	json_string(json, "id", finding->id);
	json_string(json, "severity", severity_names[finding->severity]);
	json_string(json, "seen", finding->seen);
	json_string(json, "fix", finding->fix);
	json_string(json, "file", finding->file);
	json_end_object(json);
}

void tune_report_print_json(const struct tune_report *report)
{
	struct json json = { 0 };

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_string(&json, "table", report->table);
	json_string(&json, "outputs", report->outputs);
	json_optional_string(&json, "instances", report->instances);
	json_boolean(&json, "built_in", report->keeps_built_in);
	json_begin_array(&json, "jobs");
	for (size_t i = 0; i < report->jobs.count; i++)
		add_job(&json, &report->jobs.items[i]);
	json_end_array(&json);
	json_begin_array(&json, "findings");
	for (size_t i = 0; i < report->findings.count; i++)
		add_finding(&json, &report->findings.items[i]);
	json_end_array(&json);
	json_end_object(&json);
}

char *tune_report_comment(const struct tune_report *report)
{
	char *text = NULL;
	size_t length;
	FILE *out = must(open_memstream(&text, &length));

	fputs("# weft tune " PACKAGE_VERSION " wrote this file from these measurements:\n", out);
	for (size_t i = 0; i < report->jobs.count; i++) {
		fputs("#   ", out);
		print_title(out, &report->jobs.items[i]);
		fputc('\n', out);
	}
	fputs(report->keeps_built_in ? "# All other sizes and jobs keep the choices of that "
				       "release's built-in tables.\n"
				     : "# All other sizes and jobs are left to NCCL, as they are "
				       "by default on those hosts.\n",
	      out);
	if (fclose(out))
		exit_without_memory();
	return text;
}
