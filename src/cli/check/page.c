#include "cli/check/page.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/macros.h"
#include "cli/check/print.h"
#include "cli/check/remarks.h"
#include "cli/complain.h"

/* A browser lays out only the tables that are in view, so a large map is cut into several. */
enum { ROWS_PER_TABLE = 100, MAX_OPEN_REMARKS = 12, MAX_NAME_COLUMNS = 40 };

enum standing { STANDING_FINE, STANDING_NAMED, STANDING_DRAIN };

struct page {
	FILE *out;
	const struct site *site;
	enum standing *standings; /* by host */
	int columns, name_width;
};

static const char head[] =
	"<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
	"<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
	"style-src 'unsafe-inline'\">\n"
	"<meta name=viewport content='width=device-width,initial-scale=1'>\n"
	"<title>weft check</title>\n<style>\n"
	"body{font:15px/1.45 system-ui,sans-serif;margin:24px;color:#1b1f24;background:#fff}\n"
	"h1{font-size:24px;margin:0}h2{font-size:18px;margin:28px 0 8px}a{color:inherit}\n"
	"p,li{max-width:72em;overflow-wrap:anywhere}p{margin:6px 0}small{color:#57606a}\n"
	"code{display:inline-block;padding:6px 10px;background:#f0f2f4;user-select:all}\n"
	"ul{padding:0;margin:0;list-style:none}summary{cursor:pointer}\n"
	"li{border-left:4px solid #8c959f;padding:1px 10px;margin:8px 0}li small{display:block}\n"
	"li.error{border-color:#a4161a}li.warning{border-color:#d98200}\n"
	"nav{display:flex;flex-wrap:wrap;gap:2px}\n"
	"nav a{width:16px;font:bold 12px/16px sans-serif;text-align:center;text-decoration:none}\n"
	"section{content-visibility:auto;width:max-content;margin-bottom:12px}\n"
	"table{border-spacing:1px;table-layout:fixed;font-size:11px;line-height:20px}\n"
	"td,th{padding:0;text-align:center;white-space:nowrap;overflow:hidden}\n"
	"th{background:#fff;position:sticky}thead th{top:0;z-index:1}\n"
	"th:first-child{left:0;text-align:left;font:12px/20px monospace;text-overflow:ellipsis}\n"
	"td[colspan]{text-align:left;padding-left:6px}\n"
	"tr{scroll-margin-top:30vh}tr:target th,tr:hover th{background:#ffe98a}\n"
	"p span{display:inline-block;padding:1px 8px;margin:2px 2px 2px 0;font-size:13px}\n"
	".a,.fine{background:#a9cfec}.b{background:#cfe4f5}.c{background:#f6efcf}\n"
	".untested{background:#e6e8eb}.unsure,.named{background:#ffd84d;font-weight:bold}\n"
	".slow{background:#f58a3c;font-weight:bold}\n"
	".dead,.drain{background:#a4161a;color:#fff;font-weight:bold}\n"
	"</style>\n";

static const char legend[] =
	"<p>Each cell has a rail's best speed in Gb/s, and is shaded by its share of that rail's "
	"usual speed.<p><span class=a>from 90%</span><span class=b>from 75%</span>"
	"<span class=c>less</span><span class=slow>&#9660; slow</span>"
	"<span class=dead>&#10005; dead</span><span class=unsure>? unsure</span>"
	"<span class=untested>&ndash; untested</span>\n";

static const char *const grade_signs[] = { "", "&ndash;", "?", "&#9660;", "&#10005;" };
static const char *const standing_names[] = { "fine", "named", "drain" };
static const char *const standing_signs[] = { "", "!", "&#10005;" };

static void put_text(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&\"'", *text))
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text, out);
	}
}

static void put_verdict(const struct page *page)
{
	size_t problems = remarks_count_problems(page->site), drained;
	char *exclusion = site_exclusion(page->site, &drained), date[32];
	const time_t now = time(NULL);

	strftime(date, sizeof(date), "%F %R UTC", gmtime(&now));
	if (drained)
		fprintf(page->out, "<h1>Drain %zu of %zu hosts</h1>\n", drained, page->site->count);
	else
		fprintf(page->out, "<h1>%s</h1>\n",
			problems ? "Problems found, but no host is singled out"
				 : "No problem found");
	fprintf(page->out, "<p><small>weft check %s, %s</small>\n<p>%s\n", PACKAGE_VERSION, date,
		site_summary(page->site));
	if (drained) {
		fputs("<p>For sbatch --exclude: <code>", page->out);
		put_text(page->out, exclusion);
		fputs("</code>\n", page->out);
	}
	free(exclusion);
}

static void put_remark(const struct page *page, const struct remark *remark)
{
	const char *severity = remark_severities[remark->severity];
	char *hosts = remark_fold_hosts(remark);

	fprintf(page->out, "<li class=%s><b><a href=#h%td>", severity,
		remark->hosts[0] - page->site->hosts);
	put_text(page->out, hosts);
	fputs("</a></b>: ", page->out);
	put_text(page->out, remark->seen);
	fprintf(page->out, "<small>%s [", severity);
	put_text(page->out, remark->id);
	fputs("]. Fix: ", page->out);
	put_text(page->out, remark->fix);
	fputs("</small>\n", page->out);
	free(hosts);
}

static void put_remarks(const struct page *page)
{
	size_t count = page->site->remark_count;

	if (!count)
		return;
	fputs("<h2>Findings</h2>\n<ul>\n", page->out);
	for (size_t i = 0; i < count; i++) {
		if (i == MAX_OPEN_REMARKS)
			fprintf(page->out, "</ul><details><summary>%zu more</summary><ul>\n",
				count - i);
		put_remark(page, page->site->remarks[i]);
	}
	fputs(count > MAX_OPEN_REMARKS ? "</ul></details>\n" : "</ul>\n", page->out);
}

static void put_overview(const struct page *page)
{
	fputs("<h2>Hosts at a glance</h2>\n<p>Each square leads to its host's row. "
	      "<span class=fine>not singled out</span><span class=named>! named in a finding</span>"
	      "<span class=drain>&#10005; to drain</span>\n<nav>\n",
	      page->out);
	for (size_t i = 0; i < page->site->count; i++) {
		fprintf(page->out, "<a href=#h%zu class=%s title=\"", i,
			standing_names[page->standings[i]]);
		put_text(page->out, page->site->hosts[i].name);
		fprintf(page->out, "\">%s&#8203;</a>\n", standing_signs[page->standings[i]]);
	}
	fputs("</nav>\n", page->out);
}

static void put_cell(FILE *out, const struct site_host *host, int rail)
{
	const struct site_nic *nic = &host->nics[rail];
	double gbps = nic->best_mbps / 1000.0;
	double share = (double)nic->best_mbps / MAX(site_usual_mbps(host, rail), 1);

	if (nic->grade == GRADE_GOOD) {
		fprintf(out, "<td class=%c>", share >= 0.9 ? 'a' : share >= 0.75 ? 'b' : 'c');
	} else {
		fprintf(out, "<td class=%s title=\"", grade_names[nic->grade]);
		put_text(out, nic->name);
		fprintf(out, ": %s\">%s", grade_names[nic->grade], grade_signs[nic->grade]);
	}
	if (nic->best_mbps)
		fprintf(out, "%.*f", gbps < 9.95, gbps);
}

static void put_row(const struct page *page, size_t index, bool is_target)
{
	static const char *const words[] = { "", "! finding", "&#10005; drain" };
	const struct site_host *host = &page->site->hosts[index];
	enum standing standing = page->standings[index];

	if (is_target)
		fprintf(page->out, "<tr id=h%zu>", index);
	else
		fputs("<tr>", page->out);
	fputs("<th scope=row>", page->out);
	put_text(page->out, host->name);
	fprintf(page->out, "<td class='%s'>%s", standing ? standing_names[standing] : "",
		words[standing]);
	for (int rail = 0; rail < host->rail_count; rail++)
		put_cell(page->out, host, rail);
	if (!host->rail_count)
		fprintf(page->out, "<td class=untested colspan=%d>%s", page->columns,
			host->has_answered ? "no rails" : "no answer");
	fputc('\n', page->out);
}

/* The widths are fixed, so that the columns of all tables line up. */
static void begin_table(const struct page *page, size_t rows)
{
	int name = 8 * page->name_width + 12, state = 64, cell = page->columns > 8 ? 34 : 64;
	int width = name + state + page->columns * (cell + 1) + 3;

	fprintf(page->out,
		"<section style='contain-intrinsic-size:%dpx %zupx'><table style='width:%dpx'>"
		"<thead><tr><th style='width:%dpx'>host<th style='width:%dpx'>",
		width, 21 * (rows + 1) + 1, width, name, state);
	for (int rail = 0; rail < page->columns; rail++)
		fprintf(page->out, "<th scope=col>%s%d", rail && page->columns > 8 ? "" : "rail ",
			rail);
	fputs("<tbody>\n", page->out);
}

/* Of the hosts that have at least that standing. */
static void put_map(const struct page *page, enum standing least, const char *title)
{
	size_t count = 0, done = 0;

	for (size_t i = 0; i < page->site->count; i++)
		count += page->standings[i] >= least;
	if (!count)
		return;
	fprintf(page->out, "<h2>%s</h2>\n%s", title, legend);
	for (size_t i = 0; i < page->site->count; i++) {
		if (page->standings[i] < least)
			continue;
		if (done % ROWS_PER_TABLE == 0)
			begin_table(page, MIN(count - done, ROWS_PER_TABLE));
		put_row(page, i, least == STANDING_FINE);
		if (++done % ROWS_PER_TABLE == 0 || done == count)
			fputs("</table></section>\n", page->out);
	}
}

/* A finding that all hosts of a larger cluster share singles none out. */
static void measure_page(struct page *page)
{
	const struct site *site = page->site;

	for (size_t i = 0; i < site->remark_count; i++) {
		const struct remark *remark = site->remarks[i];

		if (remark->severity == SEVERITY_NOTE ||
		    (site->answered > 2 && remark->host_count == site->answered))
			continue;
		for (size_t j = 0; j < remark->host_count; j++)
			page->standings[remark->hosts[j] - site->hosts] = STANDING_NAMED;
	}
	for (size_t i = 0; i < site->count; i++) {
		int width = (int)MIN(strlen(site->hosts[i].name), MAX_NAME_COLUMNS);

		if (site->hosts[i].should_drain)
			page->standings[i] = STANDING_DRAIN;
		page->columns = MAX(page->columns, site->hosts[i].rail_count);
		page->name_width = MAX(page->name_width, width);
	}
}

void page_write(FILE *out, const struct site *site)
{
	struct page page = { out, site, must(calloc(site->count, sizeof(*page.standings))),
			     .columns = 1, .name_width = (int)strlen("host") };

	measure_page(&page);
	fputs(head, out);
	put_verdict(&page);
	put_remarks(&page);
	if (site->count > ROWS_PER_TABLE / 2) {
		put_overview(&page);
		put_map(&page, STANDING_NAMED, "Hosts with findings");
	}
	put_map(&page, STANDING_FINE, "All hosts and rails");
	fputs("</html>\n", out);
	free(page.standings);
}
