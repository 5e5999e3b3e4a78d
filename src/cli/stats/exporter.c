#include "cli/stats/exporter.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/complain.h"
#include "cli/stats/clients.h"
#include "cli/stats/prometheus.h"

/* A survey reads all of /proc, so requests share one for as long as a job's counters stand still.
 */
#define PAGE_LIFETIME (250 * MILLISECOND)

/* A survey that found no descriptor free would leave out processes without a word. */
enum { NEEDED_DESCRIPTORS = MAX_CLIENTS + 32 };

struct exporter {
	const int *pids;
	size_t pid_count;
	struct evbuffer *page;
	uint64_t page_expires_at;
};

static void free_text(const void *text, size_t size, void *unused)
{
	free((void *)text);
}

static struct evbuffer *make_page(const struct survey *survey)
{
	struct evbuffer *page = must(evbuffer_new());
	char *text = NULL;
	size_t size = 0;
	FILE *out = must(open_memstream(&text, &size));

	prometheus_write(out, survey);
	if (fclose(out) || evbuffer_add_reference(page, text, size, free_text, NULL))
		exit_without_memory();
	return page;
}

/* The old page lasts until the last reply that refers to it has left. */
static int refresh_page(struct exporter *exporter)
{
	struct survey survey;

	if (clock_ns() < exporter->page_expires_at)
		return 0;
	if (survey_take(&survey, exporter->pids, exporter->pid_count))
		return -1;
	if (exporter->page)
		evbuffer_free(exporter->page);
	exporter->page = make_page(&survey);
	exporter->page_expires_at = clock_ns() + PAGE_LIFETIME;
	survey_free(&survey);
	return 0;
}

/* Each connection carries one request, so that its deadline never falls within a later scrape. */
static void reply(struct evhttp_request *request, int status)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), "Connection", "close");
	evhttp_send_reply(request, status, NULL, NULL);
}

static void refuse(struct evhttp_request *request, int status, const char *why)
{
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", why);
	reply(request, status);
}

static void serve_metrics(struct evhttp_request *request, void *context)
{
	struct exporter *exporter = context;
	struct evbuffer *body = evhttp_request_get_output_buffer(request);

	if (refresh_page(exporter) || evbuffer_add_buffer_reference(body, exporter->page))
		refuse(request, HTTP_INTERNAL, "The counters cannot be read: see weft's log.");
	else
		reply(request, HTTP_OK);
}

static void serve_other(struct evhttp_request *request, void *unused)
{
	refuse(request, HTTP_NOTFOUND, "weft's metrics are at /metrics.");
}

/* Takes over the socket. */
static void serve(struct event_base *base, int fd, struct exporter *exporter)
{
	struct evhttp *http = must(evhttp_new(base));
	struct evhttp_bound_socket *bound = must(evhttp_accept_socket_with_handle(http, fd));
	struct clients clients;

	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET);
	evhttp_set_default_content_type(http, "text/plain; version=0.0.4; charset=utf-8");
	evhttp_set_gencb(http, serve_other, NULL);
	if (evhttp_set_cb(http, "/metrics", serve_metrics, exporter))
		exit_without_memory();
	clients_start(&clients, http, evhttp_bound_socket_get_listener(bound));
	event_base_dispatch(base);
	clients_stop(&clients);
	evhttp_free(http);
	if (exporter->page)
		evbuffer_free(exporter->page);
}

static void stop(evutil_socket_t number, short events, void *base)
{
	event_base_loopbreak(base);
}

static struct event *stop_on(struct event_base *base, int number)
{
	struct event *event = must(evsignal_new(base, number, stop, base));

	evsignal_add(event, NULL);
	return event;
}

int exporter_run(const struct tcp_address *address, const int *pids, size_t pid_count)
{
	if (sysconf(_SC_OPEN_MAX) < NEEDED_DESCRIPTORS)
		return fail("--listen needs %d open files: raise the limit with ulimit -n",
			    NEEDED_DESCRIPTORS);
	signal(SIGPIPE, SIG_IGN);

	struct exporter exporter = { .pids = pids, .pid_count = pid_count };
	struct event_base *base = must(event_base_new());
	struct event *terminate = stop_on(base, SIGTERM), *interrupt = stop_on(base, SIGINT);
	int fd = tcp_listen(address);

	if (fd >= 0) {
		evutil_make_socket_nonblocking(fd);
		serve(base, fd, &exporter);
	}
	event_free(terminate);
	event_free(interrupt);
	event_base_free(base);
	return fd < 0 ? -1 : 0;
}
