"""As much of a Kubernetes API server as `kubectl get pods` and `kubectl exec` need, on loopback.

Commands run on this machine, with POD and CONTAINER set. Their streams go over a WebSocket, which
kubectl speaks from 1.30 on.
"""

import base64
import contextlib
import hashlib
import json
import os
import struct
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
OUTPUT, ERRORS, STATUS = 1, 2, 3
POD_RESOURCE = {"name": "pods", "kind": "Pod", "namespaced": True, "verbs": ["get", "list"]}
DISCOVERY = {
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"kind": "APIGroupList", "groups": []},
    "/api/v1": {"kind": "APIResourceList", "groupVersion": "v1", "resources": [POD_RESOURCE]},
}


def pod(name, namespace, job, phase="Running"):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": {"job": job}},
        "spec": {"containers": [{"name": "main"}, {"name": "sidecar"}]},
        "status": {"phase": phase},
    }


def matches(pod, query):
    facts = {
        "labelSelector": f"job={pod['metadata']['labels']['job']}",
        "fieldSelector": f"status.phase={pod['status']['phase']}",
    }
    return all(query.get(key, [fact]) == [fact] for key, fact in facts.items())


def status_of(code):
    cause = {"reason": "ExitCode", "message": str(code)}
    failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": [cause]}}
    return failure if code else {"status": "Success"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        url = urlsplit(self.path)
        query = parse_qs(url.query, keep_blank_values=True)
        if url.path in DISCOVERY:
            return self.reply(200, DISCOVERY[url.path])
        namespace, _, name, action = [*url.path.split("/")[4:], "", "", "", ""][:4]
        pods = [p for p in self.server.pods if p["metadata"]["namespace"] == namespace]
        named = [p for p in pods if p["metadata"]["name"] == name]
        if namespace and not name:
            items = [p for p in pods if matches(p, query)]
            return self.reply(200, {"apiVersion": "v1", "kind": "PodList", "items": items})
        if not named:
            message = f'pods "{name}" not found'
            status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 404}
            return self.reply(404, status | {"reason": "NotFound", "message": message})
        return self.execute(name, query) if action == "exec" else self.reply(200, named[0])

    def reply(self, code, value):
        body = json.dumps(value).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def execute(self, name, query):
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header("Sec-WebSocket-Accept", base64.b64encode(digest.digest()).decode())
        self.send_header("Sec-WebSocket-Protocol", "v5.channel.k8s.io")
        self.end_headers()
        self.close_connection = True
        if name != "silent":
            env = os.environ | {"POD": name, "CONTAINER": query["container"][0]}
            result = subprocess.run(query["command"], env=env, capture_output=True)
            self.send_stream(OUTPUT, result.stdout)
            self.send_stream(ERRORS, result.stderr)
            self.send_stream(STATUS, json.dumps(status_of(result.returncode)).encode())
            self.wfile.write(b"\x88\x02" + struct.pack(">H", 1000))
        self.rfile.read()

    def send_stream(self, stream, data):
        for start in range(0, len(data), 100):
            piece = data[start : start + 100]
            self.wfile.write(bytes([0x82, len(piece) + 1, stream]) + piece)


@contextlib.contextmanager
def serve(pods, config_file):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pods = pods
        cluster = {"server": f"http://127.0.0.1:{server.server_port}"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "mock", "cluster": cluster}],
            "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
            "current-context": "mock",
        }
        config_file.write_text(json.dumps(config))
        threading.Thread(target=server.serve_forever).start()
        try:
            yield
        finally:
            server.shutdown()
