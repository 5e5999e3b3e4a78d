#include "support/peer.h"

#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/case.h"
#include "support/process.h"

struct peer peer_start(void (*run)(const struct peer *parent))
{
	int sockets[2];

	CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));

	pid_t child = process_fork();
	CHECK_OK(close(sockets[child ? 1 : 0]));
	if (child)
		return (struct peer){ child, sockets[0] };
	case_begin();
	run(&(struct peer){ getppid(), sockets[1] });
	case_end();
}

void peer_join(const struct peer *peer)
{
	siginfo_t change;

	while (!waitid(P_PID, peer->pid, &change, WEXITED | WSTOPPED | WNOWAIT) &&
	       change.si_code == CLD_STOPPED)
		peer_resume(peer);
	CHECK_OK(process_wait(peer->pid));
	CHECK_OK(close(peer->socket));
}

void peer_kill(const struct peer *peer)
{
	CHECK_OK(kill(peer->pid, SIGKILL));

	int status = process_wait(peer->pid);
	CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
	CHECK_OK(close(peer->socket));
}

void peer_pause(const struct peer *peer)
{
	int status;

	CHECK_OK(kill(peer->pid, SIGSTOP));
	CHECK_INT(waitpid(peer->pid, &status, WUNTRACED), ==, peer->pid);
	CHECK(WIFSTOPPED(status));
}

void peer_resume(const struct peer *peer)
{
	CHECK_OK(kill(peer->pid, SIGCONT));
}

void peer_write(const struct peer *peer, const void *data, size_t size)
{
	if (send(peer->socket, data, size, MSG_NOSIGNAL) != (ssize_t)size)
		FAIL("the other process has ended");
}

void peer_read(const struct peer *peer, void *data, size_t size)
{
	if (recv(peer->socket, data, size, MSG_WAITALL) != (ssize_t)size)
		FAIL("the other process has ended");
}

void peer_meet(const struct peer *peer)
{
	char token = 0;

	peer_write(peer, &token, 1);
	peer_read(peer, &token, 1);
}

struct end peer_connect(const struct peer *peer, const struct net *net)
{
	struct end end = { .net = *net, .sends = true };
	char handle[HANDLE_BYTES];

	peer_read(peer, handle, sizeof(handle));
	for (; !end.comm; sched_yield())
		CHECK_OK(net_connect(net, 0, handle, &end.comm));
	peer_meet(peer);
	return end;
}

struct end peer_accept(const struct peer *peer, const struct net *net)
{
	struct end end = { .net = *net };
	char handle[HANDLE_BYTES];
	void *listener;

	CHECK_OK(net_listen(net, 0, handle, &listener));
	peer_write(peer, handle, sizeof(handle));
	for (; !end.comm; sched_yield())
		CHECK_OK(net_accept(net, listener, &end.comm));
	CHECK_OK(net_close_listen(net, listener));
	peer_meet(peer);
	return end;
}
