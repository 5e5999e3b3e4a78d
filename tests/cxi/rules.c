/* Breaks each rule in turn with libfabric alone, to show that the wrapper notices. */
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/process.h"
#include "support/suite.h"

enum { SIZE = 4 * KIB, WORD = 8 };

#define ALL_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_REMOTE_READ)
#define LAST_TAG ((UINT64_C(1) << 48) - 1)

/* An enabled endpoint that knows its own address, and a region that is bound to it. */
static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_av *addresses;
static struct fid_cq *queue;
static struct fid_ep *endpoint;
static struct fid_mr *region;
static fi_addr_t self;
static char *memory;

static int discover(int region_modes, enum fi_progress progress)
{
	struct fi_info *hints = fi_allocinfo();

	CHECK(hints);
	hints->fabric_attr->prov_name = strdup("cxi");
	hints->domain_attr->mr_mode = region_modes;
	hints->domain_attr->data_progress = progress;

	int error = fi_getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), NULL, NULL, 0, hints,
			       &info);
	fi_freeinfo(hints);
	return error;
}

static struct fid_ep *create_endpoint(void)
{
	struct fid_ep *created;

	CHECK_OK(fi_endpoint(domain, info, &created, NULL));
	CHECK_OK(fi_ep_bind(created, &addresses->fid, 0));
	CHECK_OK(fi_ep_bind(created, &queue->fid, FI_TRANSMIT | FI_RECV));
	return created;
}

static struct fid_ep *open_endpoint(fi_addr_t *address)
{
	struct fid_ep *opened = create_endpoint();
	uint64_t name[FI_NAME_MAX / sizeof(uint64_t)];
	size_t size = sizeof(name);

	CHECK_OK(fi_enable(opened));
	CHECK_OK(fi_getname(&opened->fid, name, &size));
	CHECK_INT(fi_av_insert(addresses, name, 1, address, 0, NULL), ==, 1);
	return opened;
}

static struct fid_mr *create_region(void *start, enum fi_hmem_iface kind, uint64_t access)
{
	struct iovec range = { start, SIZE };
	struct fi_mr_attr attr = {
		.mr_iov = &range, .iov_count = 1, .access = access, .iface = kind
	};
	struct fid_mr *created;

	CHECK_OK(fi_mr_regattr(domain, &attr, 0, &created));
	return created;
}

static struct fid_mr *unbound_region(void)
{
	return create_region(memory, FI_HMEM_SYSTEM, ALL_ACCESS);
}

static struct fid_mr *open_region(uint64_t access)
{
	struct fid_mr *opened = create_region(memory, FI_HMEM_SYSTEM, access);

	CHECK_OK(fi_mr_bind(opened, &endpoint->fid, 0));
	CHECK_OK(fi_mr_enable(opened));
	return opened;
}

static void open_all(void)
{
	struct fi_av_attr table = { .type = FI_AV_TABLE };
	struct fi_cq_attr completions = { .format = FI_CQ_FORMAT_CONTEXT };

	memory = buffer_alloc(MEMORY_HOST, SIZE).data;
	CHECK_OK(discover(FI_MR_ENDPOINT, FI_PROGRESS_MANUAL));
	CHECK_OK(fi_fabric(info->fabric_attr, &fabric, NULL));
	CHECK_OK(fi_domain(fabric, info, &domain, NULL));
	CHECK_OK(fi_av_open(domain, &table, &addresses, NULL));
	CHECK_OK(fi_cq_open(domain, &completions, &queue, NULL));
	endpoint = open_endpoint(&self);
	region = open_region(ALL_ACCESS);
}

static ssize_t receive_into(struct fid_ep *on, struct fid_mr *into, size_t size, uint64_t tag)
{
	return fi_trecv(on, memory, size, fi_mr_desc(into), FI_ADDR_UNSPEC, tag, 0, NULL);
}

static ssize_t read_word(fi_addr_t from, uint64_t address, uint64_t key)
{
	return fi_read(endpoint, memory, WORD, fi_mr_desc(region), from, address, key, NULL);
}

TEST_CASE(wrapper_needs_bound_regions_and_manual_progress, ON_CXI)
{
	CHECK_INT(discover(FI_MR_PROV_KEY | FI_MR_ALLOCATED, FI_PROGRESS_MANUAL), ==, -FI_ENODATA);
	CHECK_INT(discover(FI_MR_ENDPOINT, FI_PROGRESS_AUTO), ==, -FI_ENODATA);
}

TEST_CASE(wrapper_moves_data_only_when_polled_and_lets_lawful_calls_pass, ON_CXI)
{
	struct fi_cq_entry entry;
	ssize_t result;

	open_all();
	memcpy(memory + SIZE - WORD, "payload", WORD);
	while ((result = read_word(self, SIZE - WORD, fi_mr_key(region))) == -FI_EAGAIN)
		fi_cq_read(queue, NULL, 0);
	CHECK_OK(result);
	for (struct period period = moment(); period_lasts(period);)
		CHECK(!*(volatile char *)memory);
	while (fi_cq_read(queue, &entry, 1) == -FI_EAGAIN)
		;
	CHECK(!strcmp(memory, "payload"));
	CHECK_OK(receive_into(endpoint, region, SIZE, LAST_TAG));

	struct fid *objects[] = { &region->fid,    &endpoint->fid, &queue->fid,
				  &addresses->fid, &domain->fid,   &fabric->fid };
	for (int i = 0; i < LENGTH(objects); i++)
		CHECK_OK(fi_close(objects[i]));
	fi_freeinfo(info);
}

static void check_is_caught(void (*offend)(void), const char *rule)
{
	char said[512] = "", expected[256];
	FILE *output = tmpfile();

	CHECK(output);

	pid_t child = process_fork();
	if (!child) {
		open_all();
		CHECK(dup2(fileno(output), STDERR_FILENO) >= 0);
		offend();
		_exit(0);
	}
	CHECK(process_wait(child) != 0);
	CHECK(pread(fileno(output), said, sizeof(said) - 1, 0) >= 0);
	snprintf(expected, sizeof(expected), "cxi rule broken: %s", rule);
	if (!strstr(said, expected))
		FAIL("expected \"%s\", but it said \"%s\"", expected, said);
	fclose(output);
}

#define OFFENCE(name, rule)                       \
	static void name(void);                   \
	TEST_CASE(wrapper_catches_##name, ON_CXI) \
	{                                         \
		check_is_caught(name, rule);      \
	}                                         \
	static void name(void)

OFFENCE(closing_the_endpoint_first, "regions close before their endpoint")
{
	fi_close(&endpoint->fid);
}

OFFENCE(a_domain_without_locks, "the domain is thread-safe")
{
	info->domain_attr->threading = FI_THREAD_COMPLETION;
	fi_domain(fabric, info, &domain, NULL);
}

OFFENCE(binding_too_early, "an endpoint is enabled before")
{
	fi_mr_bind(unbound_region(), &create_endpoint()->fid, 0);
}

OFFENCE(binding_twice, "a region is bound to one endpoint")
{
	fi_mr_bind(region, &open_endpoint(&self)->fid, 0);
}

OFFENCE(enabling_an_unbound_region, "a region is bound before")
{
	fi_mr_enable(unbound_region());
}

OFFENCE(posting_before_enabling, "a buffer's region is open and enabled")
{
	struct fid_mr *bound = unbound_region();

	CHECK_OK(fi_mr_bind(bound, &endpoint->fid, 0));
	receive_into(endpoint, bound, SIZE, 0);
}

OFFENCE(posting_after_closing, "a buffer's region is open and enabled")
{
	void *descriptor = fi_mr_desc(region);

	CHECK_OK(fi_close(&region->fid));
	fi_send(endpoint, memory, WORD, descriptor, self, NULL);
}

OFFENCE(posting_on_another_endpoint, "a buffer's region is bound to the posting endpoint")
{
	receive_into(open_endpoint(&self), region, SIZE, 0);
}

OFFENCE(posting_past_the_region, "a buffer's region covers it")
{
	receive_into(endpoint, region, SIZE + 1, 0);
}

OFFENCE(posting_without_access, "a buffer's region covers it")
{
	receive_into(endpoint, open_region(FI_SEND), SIZE, 0);
}

OFFENCE(a_key_taken_before_enabling, "a key is that of an enabled region")
{
	struct fid_mr *early = unbound_region();
	uint64_t key = fi_mr_key(early);

	CHECK_OK(fi_mr_bind(early, &endpoint->fid, 0));
	CHECK_OK(fi_mr_enable(early));
	read_word(self, 0, key);
}

OFFENCE(a_key_used_at_another_endpoint, "a key holds at its region's endpoint")
{
	fi_addr_t other;

	open_endpoint(&other);
	read_word(other, 0, fi_mr_key(region));
}

OFFENCE(a_virtual_address, "a remote address is an offset")
{
	read_word(self, (uintptr_t)memory, fi_mr_key(region));
}

OFFENCE(a_long_tag_on_a_send, "a tag has 48 bits")
{
	fi_tsend(endpoint, memory, WORD, fi_mr_desc(region), self, LAST_TAG + 1, NULL);
}

OFFENCE(a_long_tag_on_a_receive, "a tag has 48 bits")
{
	receive_into(endpoint, region, SIZE, LAST_TAG + 1);
}

OFFENCE(a_message_of_two_parts, "a message has one part")
{
	struct iovec parts[] = { { memory, WORD }, { memory + WORD, WORD } };
	void *descriptors[] = { fi_mr_desc(region), fi_mr_desc(region) };

	fi_sendmsg(endpoint, &(struct fi_msg){ parts, descriptors, 2, self, NULL, 0 }, 0);
}

OFFENCE(a_region_of_two_parts, "a region is one range")
{
	struct iovec parts[] = { { memory, WORD }, { memory + WORD, WORD } };

	fi_mr_regattr(domain, &(struct fi_mr_attr){ .mr_iov = parts, .iov_count = 2 }, 0, &region);
}

OFFENCE(a_write_with_an_immediate, "a write carries no immediate")
{
	fi_writemsg(endpoint, &(struct fi_msg_rma){ .addr = self }, FI_REMOTE_CQ_DATA);
}

OFFENCE(a_call_that_it_does_not_check, "the wrapper knows the call")
{
	fi_sendv(endpoint, NULL, NULL, 0, self, NULL);
}

OFFENCE(memory_that_is_watched_already, "no other userfaultfd watches")
{
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register request = { .range = { (uintptr_t)memory, getpagesize() },
					   .mode = UFFDIO_REGISTER_MODE_WP };
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY);

	CHECK_OK(ioctl(fd, UFFDIO_API, &api));
	CHECK_OK(ioctl(fd, UFFDIO_REGISTER, &request));
	unbound_region();
}

OFFENCE(gpu_memory_where_cuda_may_be_called, "an endpoint with GPU memory forbids CUDA calls")
{
	fi_mr_bind(create_region(gpu_alloc(SIZE), FI_HMEM_CUDA, ALL_ACCESS), &endpoint->fid, 0);
}
