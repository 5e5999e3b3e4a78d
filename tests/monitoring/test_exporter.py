"""Tests weft stats --listen, with good clients and bad ones."""

import contextlib
import signal
import socket
import threading
import time

import pytest
from servers import exporter, made_up_job, until

from harness.processes import environment, run

pytestmark = [pytest.mark.suite("cli"), pytest.mark.on_tcp]

PLACES, DEADLINE_SECONDS = 256, 10
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"


def stats(testbed, *arguments, launcher=()):
    return run(*launcher, *testbed.weft, "stats", *arguments, env=environment(testbed.libfabric))


def connect(server, request=b""):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    # Linux sizes the server's buffer by this, and loopback's own would hold a reply of megabytes.
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1000)
    client.settimeout(DEADLINE_SECONDS / 2)
    client.connect((server.host, server.port))
    client.sendall(request)
    return client


def answer_to(server, request):
    """All that comes before the server ends the connection."""
    answer = b""
    with connect(server) as client, contextlib.suppress(ConnectionError):
        client.sendall(request)
        while data := client.recv(1 << 16):
            answer += data
    return answer


def test_page_is_what_the_command_prints(testbed):
    with made_up_job() as pid, exporter(testbed, pid) as server:
        head, _, body = answer_to(server, REQUEST).decode().partition("\r\n\r\n")
        assert head.startswith("HTTP/1.1 200 OK") and "text/plain; version=0.0.4" in head
        assert body == stats(testbed, "--prometheus", pid).stdout and 'nic="nic7"' in body


def test_jobs_come_and_go(testbed):
    with exporter(testbed) as server:
        server.scrape()
        with made_up_job() as pid:
            until(lambda: f'pid="{pid}"' in server.scrape())
        until(lambda: f'pid="{pid}"' not in server.scrape())


def test_bare_port_is_on_loopback_and_an_address_is_obeyed(testbed):
    with exporter(testbed) as first:
        assert first.host == "127.0.0.1"
        taken = stats(testbed, "--listen", str(first.port))
        assert taken.returncode == 1 and "already in use" in taken.stdout
        with exporter(testbed, address=f"[127.0.0.2]:{first.port}") as second:
            assert second.host == "127.0.0.2" and "# TYPE" in second.scrape()


def test_wrong_requests_are_refused(testbed):
    with made_up_job() as pid, exporter(testbed, pid) as server:
        start = REQUEST[:-2]
        for request, status in (
            (b"GET / HTTP/1.1\r\n\r\n", b"404"),
            (b"DELETE /metrics HTTP/1.1\r\n\r\n", b"501"),
            (b"\x16\x03\x01 rubbish\r\n\r\n", b"400"),
            (start + b"X: " + b"x" * 9000 + b"\r\n\r\n", b"400"),
            (start + b"Content-Length: 1000000000\r\n\r\n", b"413"),
        ):
            assert answer_to(server, request).split()[1] == status, request[:80]
        for endless in b"GET /", start + b"Transfer-Encoding: chunked\r\n\r\n":
            assert b"weft_" not in answer_to(server, endless + b"0" * 1_000_000)
        assert answer_to(server, REQUEST * 3).count(b"200 OK") == 1


def test_slow_clients_lose_their_places_at_the_deadline(testbed):
    """One is silent, one sends a byte now and then, and one never reads its reply."""
    with made_up_job(devices=256) as pid, exporter(testbed, pid) as server:
        server.scrape()
        time.sleep(0.2)
        idle, began = server.open_files(), time.monotonic()
        with connect(server), connect(server, b"GET /") as trickler, connect(server, REQUEST):
            assert 'device="255"' in server.scrape()
            while time.monotonic() < began + DEADLINE_SECONDS / 2:
                trickler.send(b"x")
                time.sleep(0.2)
            assert server.open_files() == idle + 3

            def all_are_gone():
                with contextlib.suppress(ConnectionError):
                    trickler.send(b"x")
                return server.open_files() == idle

            until(all_are_gone, DEADLINE_SECONDS)


def test_crowd_that_keeps_coming_back_starves_no_scrape(testbed):
    has_ended, returns = threading.Event(), []

    def keep_coming_back(crowd):
        while not has_ended.wait(0.1):
            for index, client in enumerate(crowd):
                try:
                    client.send(b"x")
                except ConnectionError:
                    client.close()
                    crowd[index] = connect(server, b"GET /")
                    returns.append(index)

    with made_up_job() as pid, exporter(testbed, pid) as server:
        idle = server.open_files()
        crowd = [connect(server, b"GET /") for _ in range(PLACES + 100)]
        thread = threading.Thread(target=keep_coming_back, args=[crowd])
        thread.start()
        try:
            for _ in range(5):
                began = time.monotonic()
                assert "weft_readable" in server.scrape()
                assert time.monotonic() - began < DEADLINE_SECONDS / 2
                assert server.open_files() < idle + PLACES + 16
                time.sleep(0.3)
        finally:
            has_ended.set()
            thread.join()
            for client in crowd:
                client.close()
        assert returns


def test_client_that_leaves_in_the_middle_does_no_harm(testbed):
    with made_up_job(devices=256) as pid, exporter(testbed, pid) as server:
        for _ in range(3):
            with connect(server, REQUEST) as client:
                assert client.recv(4) == b"HTTP"
        assert 'device="255"' in server.scrape()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["TERM", "INT"])
def test_signal_ends_it_at_once_and_frees_the_port(testbed, number):
    with exporter(testbed) as server, connect(server, b"GET /"):
        server.scrape()
        server.process.send_signal(number)
        assert server.process.wait(DEADLINE_SECONDS / 2) == 0
    with exporter(testbed, address=str(server.port)) as again:
        assert "# TYPE" in again.scrape()


def test_too_few_open_files_are_named(testbed):
    result = stats(testbed, "--listen", "0", launcher=["prlimit", "--nofile=100"])
    assert result.returncode == 1 and "ulimit -n" in result.stdout


def test_wrong_command_lines_are_refused(testbed):
    for line, complaint in (
        ("--listen", "--listen"),
        ("--listen localhost", "the port must be"),
        ("--listen 65536", "the port must be"),
        ("--listen :7473", "is not HOST:PORT"),
        ("--listen ::1:7473", "[ADDRESS]:PORT"),
        ("--listen 0 --listen 0", "only once"),
        ("--listen 0 --json", "leave out"),
        ("--listen 0 --count 1", "leave out"),
        ("--listen 0 --interval 1", "leave out"),
    ):
        result = stats(testbed, *line.split())
        assert result.returncode == 2 and complaint in result.stdout, line
