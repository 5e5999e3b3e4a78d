#include "peer.h"

#include <dlfcn.h>
#include <poll.h>
#include <rdma/fi_ext.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "softefa.h"

void expect(long long got, long long wanted, const char *what, int line)
{
	if (got == wanted)
		return;
	fprintf(stderr, "line %d: %s is %lld, not %lld\n", line, what, got, wanted);
	_exit(1);
}

void skip(const char *why)
{
	fprintf(stderr, "%s\n", why);
	_exit(SKIPPED);
}

int64_t counter(const char *name)
{
	__typeof__(&softefa_counter) read = dlsym(RTLD_DEFAULT, "softefa_counter");

	return read(SOFTEFA_ALL_NICS, name);
}

void inject(const char *rules)
{
	__typeof__(&softefa_inject) add = dlsym(RTLD_DEFAULT, "softefa_inject");

	OK(add(rules));
}

void *new_context(void)
{
	static struct fi_context2 contexts[1 << 15];
	static size_t used;

	return &contexts[used++ % (sizeof(contexts) / sizeof(*contexts))];
}

void progress(struct peer *peer)
{
	struct fi_cq_err_entry entry = { 0 };
	ssize_t count = fi_cq_read(peer->cq, &entry, 1);

	if (count == -FI_EAVAIL)
		count = fi_cq_readerr(peer->cq, &entry, 0);
	if (count == -FI_EAGAIN) {
		sched_yield();
		return;
	}
	EXPECT(count, 1);
	peer->seen[peer->seen_count++ % (sizeof(peer->seen) / sizeof(entry))] = entry;
}

struct fi_cq_err_entry next_completion(struct peer *peer)
{
	while (peer->taken_count == peer->seen_count)
		progress(peer);
	return peer->seen[peer->taken_count++ % (sizeof(peer->seen) / sizeof(*peer->seen))];
}

void expect_quiet(struct peer *peer, int milliseconds)
{
	while (milliseconds--) {
		progress(peer);
		usleep(1000);
	}
	EXPECT(peer->seen_count - peer->taken_count, 0);
}

static void swap(struct peer *peer, void *data, size_t size)
{
	EXPECT(write(peer->line, data, size), size);
	while (!poll(&(struct pollfd){ .fd = peer->line, .events = POLLIN }, 1, 0))
		progress(peer);
	EXPECT(read(peer->line, data, size), size);
}

void peer_meet(struct peer *peer)
{
	swap(peer, &(char){ 0 }, 1);
}

void region_share(struct peer *peer, struct region *region)
{
	uint64_t message[] = { (uintptr_t)region->base, fi_mr_key(region->mr) };

	swap(peer, message, sizeof(message));
	region->desc = fi_mr_desc(region->mr);
	region->peer_base = message[0];
	region->peer_key = message[1];
}

static int get_info(struct peer *peer, uint64_t caps, uint64_t mode)
{
	uint32_t built = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION);
	struct fi_info *hints = fi_allocinfo();
	int result;

	hints->caps = FI_MSG | FI_RMA | caps;
	hints->mode = FI_CONTEXT2 | mode;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_HMEM;
	hints->fabric_attr->prov_name = strdup("efa");
	hints->fabric_attr->name = strdup(peer->fabric_name);
	result = fi_getinfo(built < fi_version() ? built : fi_version(), NULL, NULL, 0, hints,
			    &peer->info);
	fi_freeinfo(hints);
	return result;
}

/* Offering FI_RX_CQ_DATA turns unsolicited write-receive off, so it is the second choice. */
static void choose_info(struct peer *peer)
{
	if (peer->wants_hmem &&
	    (!get_info(peer, FI_HMEM, 0) || !get_info(peer, FI_HMEM, FI_RX_CQ_DATA)))
		return;
	if ((get_info(peer, 0, 0) && get_info(peer, 0, FI_RX_CQ_DATA)) ||
	    strcmp(peer->info->fabric_attr->name, peer->fabric_name) != 0)
		skip("no such fabric with FI_RMA");
}

void peer_open(struct peer *peer)
{
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_DATA, .size = peer->cq_size };
	char address[64] = { 0 };

	choose_info(peer);
	peer->is_direct = !strcmp(peer->fabric_name, "efa-direct");
	OK(fi_fabric(peer->info->fabric_attr, &peer->fabric, NULL));
	OK(fi_domain(peer->fabric, peer->info, &peer->domain, NULL));
	OK(fi_av_open(peer->domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &peer->av, NULL));
	OK(fi_cq_open(peer->domain, &cq_attr, &peer->cq, NULL));
	OK(fi_endpoint(peer->domain, peer->info, &peer->ep, NULL));
	if (peer->no_rnr_retry)
		OK(fi_setopt(&peer->ep->fid, FI_OPT_ENDPOINT, FI_OPT_EFA_RNR_RETRY, &(size_t){ 0 },
			     sizeof(size_t)));
	OK(fi_ep_bind(peer->ep, &peer->av->fid, 0));
	OK(fi_ep_bind(peer->ep, &peer->cq->fid, FI_TRANSMIT | FI_RECV));
	OK(fi_enable(peer->ep));
	OK(fi_getname(&peer->ep->fid, address, &(size_t){ sizeof(address) }));
	swap(peer, address, sizeof(address));
	if (!peer->skips_av_insert)
		EXPECT(fi_av_insert(peer->av, address, 1, &peer->other, 0, NULL), 1);
	peer->host.base = calloc(1, BUFFER_SIZE);
	OK(fi_mr_reg(peer->domain, peer->host.base, BUFFER_SIZE, ALL_ACCESS, 0, 0, 0,
		     &peer->host.mr, NULL));
	region_share(peer, &peer->host);
}

void peer_close(struct peer *peer)
{
	peer_meet(peer);
	OK(fi_close(&peer->ep->fid));
	if (peer->host.mr)
		OK(fi_close(&peer->host.mr->fid));
	OK(fi_close(&peer->cq->fid));
	OK(fi_close(&peer->av->fid));
	OK(fi_close(&peer->domain->fid));
	OK(fi_close(&peer->fabric->fid));
	fi_freeinfo(peer->info);
	free(peer->host.base);
	EXPECT(counter("live_qps") + counter("live_cqs") + counter("live_ahs") +
		       counter("live_mrs"),
	       0);
}
