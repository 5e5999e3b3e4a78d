/* selftest FABRIC CASE: runs one case in two processes. With no arguments, lists the cases. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "peer.h"

enum { TIME_LIMIT_S = 30 };

static void start(const struct test_case *test, const char *fabric, int side, const int line[2])
{
	static struct peer peer;

	if (fork())
		return;
	close(line[!side]);
	alarm(TIME_LIMIT_S);
	setenv("FI_EFA_ENABLE_SHM_TRANSFER", "0", 0); /* its files outlive a killed process */
	peer.is_initiator = !side;
	peer.line = line[side];
	peer.fabric_name = fabric;
	test->run(&peer);
	exit(0);
}

int main(int argc, char **argv)
{
	const struct test_case *test = test_cases;
	int line[2], status, result = 0;

	for (; test->name && (argc != 3 || strcmp(test->name, argv[2]) != 0); test++)
		if (argc == 1)
			puts(test->name);
	if (!test->name)
		return argc == 1 ? 0 : 2;
	OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, line));
	start(test, argv[1], 0, line);
	start(test, argv[1], 1, line);
	close(line[0]);
	close(line[1]);
	while (wait(&status) > 0) {
		if (WIFSIGNALED(status))
			fprintf(stderr, "killed by SIG%s\n", sigabbrev_np(WTERMSIG(status)));
		if (!result)
			result = WIFEXITED(status) ? WEXITSTATUS(status) : 1;
	}
	return result;
}
