/*
 * Joining the fabric file, and cleaning up after dead processes as the kernel
 * driver would. Process N proves that it lives by a record lock on byte N.
 */
#include "fabric.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "settings.h"

enum { LOCK_SPIN_NS = 30000, LOCK_PATIENCE_NS = 2000000, NS_PER_S = 1000000000 };

struct fabric *fabric;
uint32_t own_process;
int own_host = ANY;

static int fabric_fd;

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static short byte_lock(int command, short type, off_t byte)
{
	struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1 };

	while (fcntl(fabric_fd, command, &lock))
		if (errno != EINTR)
			die("cannot lock the fabric file: %m");
	return lock.l_type;
}

static void init_lock(void)
{
	pthread_mutexattr_t attr;

	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&fabric->lock, &attr);
	pthread_mutexattr_destroy(&attr);
}

static void forget_parent(void)
{
	own_process = 0;
}

static void map_fabric(void)
{
	const char *path = settings()->fabric_file;
	off_t size;

	fabric_fd = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
			 : memfd_create("softefa", MFD_CLOEXEC);
	if (fabric_fd < 0)
		die("cannot open the fabric file: %m");
	byte_lock(F_SETLKW, F_WRLCK, 0);
	size = lseek(fabric_fd, 0, SEEK_END);
	if (size && size != sizeof(*fabric))
		die("%s is not a fabric file of this build", path);
	if (ftruncate(fabric_fd, sizeof(*fabric)))
		die("cannot size the fabric file: %m");
	fabric = mmap(NULL, sizeof(*fabric), PROT_READ | PROT_WRITE, MAP_SHARED, fabric_fd, 0);
	if (fabric == MAP_FAILED)
		die("cannot map the fabric file: %m");
	madvise(fabric, sizeof(*fabric), MADV_DONTDUMP);
	if (!fabric->layout) {
		init_lock();
		fabric->layout = sizeof(*fabric);
	}
	byte_lock(F_SETLK, F_UNLCK, 0);
	pthread_atfork(NULL, NULL, forget_parent);
}

/* The word of a robust mutex holds the id of the thread that has it. */
static pid_t lock_holder(void)
{
	return __atomic_load_n(&fabric->lock.__data.__lock, __ATOMIC_SEQ_CST) & FUTEX_TID_MASK;
}

static bool is_stopped(pid_t thread)
{
	char text[128], *name_end;
	ssize_t length;
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/stat", thread);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	length = read(fd, text, sizeof(text) - 1);
	close(fd);
	text[length > 0 ? length : 0] = '\0';
	name_end = strrchr(text, ')');
	return name_end && !strncmp(name_end, ") T", 3);
}

/*
 * Stopping a process does not stop its NIC, let alone the others. So one that was stopped
 * with the lock held is woken, and stops itself again as soon as it has let go.
 */
static void wake_stopped_holder(void)
{
	pid_t holder = lock_holder();

	if (!holder || !is_stopped(holder) ||
	    atomic_exchange(&fabric->stops_at_unlock, holder) == holder)
		return;
	if (lock_holder() == holder)
		kill(holder, SIGCONT);
	else
		fabric->stops_at_unlock = 0;
}

/*
 * A completion shows while its author still has the lock. A poller that slept for that would time
 * the waking of an idle core, which takes longer than a small message.
 */
static int spin_for_lock(void)
{
	uint64_t deadline = now_ns() + LOCK_SPIN_NS;
	int result = EBUSY;

	while (result == EBUSY && now_ns() < deadline)
		if (!lock_holder())
			result = pthread_mutex_trylock(&fabric->lock);
	return result;
}

void fabric_lock(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int result;

	pthread_once(&once, map_fabric);
	result = pthread_mutex_trylock(&fabric->lock);
	if (result == EBUSY && !settings()->yield)
		result = spin_for_lock();
	while (result == EBUSY || result == ETIMEDOUT) {
		struct timespec limit;

		if (result == ETIMEDOUT)
			wake_stopped_holder();
		clock_gettime(CLOCK_REALTIME, &limit);
		limit.tv_sec += (limit.tv_nsec + LOCK_PATIENCE_NS) / NS_PER_S;
		limit.tv_nsec = (limit.tv_nsec + LOCK_PATIENCE_NS) % NS_PER_S;
		result = pthread_mutex_timedlock(&fabric->lock, &limit);
	}
	if (result == EOWNERDEAD)
		pthread_mutex_consistent(&fabric->lock);
}

void fabric_unlock(void)
{
	pthread_mutex_unlock(&fabric->lock);
	if (fabric->stops_at_unlock && fabric->stops_at_unlock == gettid()) {
		fabric->stops_at_unlock = 0;
		raise(SIGSTOP);
	}
}

static void reap_on_nic(struct nic *nic, uint32_t process)
{
	for (int i = 0; i < MAX_QPS; i++) {
		if (nic->qps[i].owner == process) {
			queue_clear(&nic->qps[i].recvs);
			nic->qps[i].owner = 0;
		}
	}
	for (uint32_t i = 0; i < nic->ahs_used; i++)
		if (nic->ahs[i].owner == process)
			nic->ahs[i].owner = 0;
}

/* The live_* counters are left as they were: they show what the process leaked. */
static void reap(uint32_t process)
{
	int host = fabric->processes[process].host;

	for (int i = 0; i < fabric->nic_count[host]; i++)
		reap_on_nic(&fabric->nics[host][i], process);
	for (uint32_t i = 0; i < fabric->cqs_used; i++) {
		if (fabric->cqs[i].owner == process) {
			queue_clear(&fabric->cqs[i].completions);
			fabric->cqs[i].owner = 0;
		}
	}
	for (uint32_t i = 0; i < fabric->mrs_used; i++)
		if (fabric->mrs[i].owner == process)
			fabric->mrs[i].owner = 0;
	fabric->processes[process].pid = 0;
}

bool process_is_alive(uint32_t process)
{
	if (!fabric->processes[process].pid)
		return false;
	if (process == own_process || byte_lock(F_GETLK, F_WRLCK, process) != F_UNLCK)
		return true;
	reap(process);
	return false;
}

static void reset_host(int host)
{
	faults_add("clear,up,strong", host, ANY);
	for (int i = 0; i < fabric->nic_count[host]; i++)
		fabric->nics[host][i].count = (struct counters){ 0 };
}

static int pick_unused_host(void)
{
	bool used[MAX_HOSTS] = { false };

	for (uint32_t process = 1; process < MAX_PROCESSES; process++)
		if (fabric->processes[process].pid)
			used[fabric->processes[process].host] = true;
	for (int tries = 0; tries < MAX_HOSTS; tries++) {
		int host = fabric->next_host++ % MAX_HOSTS;

		if (used[host])
			continue;
		if (fabric->nic_count[host])
			reset_host(host);
		return host;
	}
	die("more than %d hosts", MAX_HOSTS);
}

static void join(void)
{
	const struct settings *s = settings();
	uint32_t slot = 0;

	for (uint32_t process = MAX_PROCESSES - 1; process > 0; process--)
		if (!process_is_alive(process))
			slot = process;
	if (!slot)
		die("more than %d processes", MAX_PROCESSES - 1);
	if (own_host == ANY)
		own_host = s->host == ANY ? pick_unused_host() : s->host;
	byte_lock(F_SETLK, F_WRLCK, slot);
	fabric->processes[slot].host = own_host;
	fabric->processes[slot].pid = getpid();
	own_process = slot;
	/* Peers copy with process_vm_writev, which Yama limits to descendants by default. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	if (s->faults && faults_add(s->faults, own_host, own_host))
		die("cannot use SOFTEFA_FAULTS=%s", s->faults);
}

void fabric_enter(void)
{
	fabric_lock();
	if (!own_process)
		join();
}
