"""Generated probes, run against a local HTTP server with nothing but bash."""

import shutil
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.unit.resources.specs import SERVED, cluster, container, declaring, head, worker

RAYLET, GCS, SERVE = "/api/local_raylet_healthz", "/api/gcs_healthz", "/-/healthz"
OK = (200, b"success")


class Ray(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        answer = self.server.answers.get(self.path, (404, b""))
        status, body = answer() if callable(answer) else answer
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def serve(answers):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Ray))
        server.answers = answers
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        return server.server_port

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def probe(pod, kind="readinessProbe"):
    command = container(pod)[kind]["exec"]["command"]
    return subprocess.run(
        command, executable=shutil.which("bash"), env={"PATH": "/none"}, capture_output=True, text=True, timeout=30
    )


def serving_worker(agent_port, serve_port):
    agent = {"params": {"dashboard-agent-listen-port": str(agent_port)}}
    return worker(cluster(declaring(serve=serve_port), agent, labels=SERVED, rayVersion="2.55.0"))


ANSWERS = {
    "both well": (OK, OK, ""),
    "the raylet is down": ((503, b"Local Raylet failed"), OK, "Local Raylet failed"),
    "the other is down": (OK, (503, b"draining"), "draining"),
    "an error that says success": (OK, (500, b"no success"), "500"),
    "another program has the port": (OK, (200, b"hello"), "hello"),
}


@pytest.mark.parametrize(("raylet", "other", "complaint"), ANSWERS.values(), ids=list(ANSWERS))
def test_both_checks_must_pass(serve, raylet, other, complaint):
    agent, second = serve({RAYLET: raylet}), serve({GCS: other, SERVE: other})
    old_head = head(cluster({"params": {"dashboard-agent-listen-port": str(agent), "dashboard-port": str(second)}}))
    for done in (probe(old_head), probe(old_head, "livenessProbe"), probe(serving_worker(agent, second))):
        assert (done.returncode != 0) == bool(complaint)
        assert complaint in done.stderr


def test_an_ordinary_worker_checks_only_its_raylet(serve):
    pod = worker(cluster(worker={"params": {"dashboard-agent-listen-port": str(serve({RAYLET: OK}))}}))
    assert probe(pod).returncode == 0


@pytest.mark.parametrize(("listening", "complaint"), [(False, "refused"), (True, "/-/healthz: no answer")])
def test_a_closed_or_silent_port_fails_with_the_cause(serve, listening, complaint):
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        if listening:
            proxy.listen()
        done = probe(serving_worker(serve({RAYLET: OK}), proxy.getsockname()[1]))
    assert done.returncode == 1
    assert complaint in done.stderr


def test_checks_run_side_by_side(serve):
    both = threading.Barrier(2, timeout=5)

    def once_both_asked():
        both.wait()
        return OK

    port = serve({RAYLET: once_both_asked, SERVE: once_both_asked})
    assert probe(serving_worker(port, port)).returncode == 0


def test_a_check_gives_up_before_its_probe_does():
    for pod, timeout in ((head(cluster()), 5), (worker(cluster()), 2)):
        readiness = container(pod)["readinessProbe"]
        assert readiness["timeoutSeconds"] == timeout
        assert f"patience={timeout - 0.25}\n" in readiness["exec"]["command"][2]


def test_newer_ray_is_probed_by_the_kubelet():
    ray = container(head(cluster({"params": {"dashboard-agent-listen-port": "9"}}, rayVersion="2.53.0")))
    common = {"httpGet": {"path": "/api/healthz", "port": 9}, "timeoutSeconds": 5, "periodSeconds": 5}
    assert ray["livenessProbe"] == common | {"initialDelaySeconds": 30, "successThreshold": 1, "failureThreshold": 120}
    assert ray["readinessProbe"] == common | {"initialDelaySeconds": 10, "successThreshold": 1, "failureThreshold": 10}


@pytest.mark.parametrize("version", ["2.52.1", "nightly", ""])
def test_older_or_unknown_ray_is_probed_by_a_script(version):
    assert "exec" in container(worker(cluster(rayVersion=version)))["livenessProbe"]


def test_serve_decides_only_a_workers_readiness():
    served = cluster(labels=SERVED, rayVersion="2.55.0")
    assert container(worker(served))["readinessProbe"]["failureThreshold"] == 1
    assert "httpGet" in container(worker(served))["livenessProbe"]
    assert "httpGet" in container(head(served))["readinessProbe"]


def test_the_users_probe_is_kept_and_the_other_added():
    own = {"tcpSocket": {"port": 1}}
    ray = container(worker(cluster(worker={"ray": {"readinessProbe": own}}, labels=SERVED)))
    assert ray["readinessProbe"] == own
    assert "livenessProbe" in ray


def test_injection_can_be_switched_off():
    assert not [field for field in container(head(cluster(), enable_probes_injection=False)) if "Probe" in field]
