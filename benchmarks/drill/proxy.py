"""A loopback proxy in front of an MLflow server, which misbehaves on request."""

import json
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

Action = Literal["pass", "drop", "hang", "fail", "fail after", "fail early", "throttle", "missing"]
"""`drop` closes the connection, and `hang` never answers. `fail` gives a 503 in place of the server's work, and
`fail after` once that is committed. `fail early` gives the 503 first, and forwards the request at `release`.
`throttle` gives a 429, and `missing` a 404 with an HTML page, as a server that lacks the endpoint does."""
_NOT_FORWARDED = ("host", "content-length")
_ERRORS = {"throttle": (429, "text/plain", b"Too Many Requests"), "missing": (404, "text/html", b"<h1>Not Found</h1>")}


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream.removeprefix("http://")
        self.uri = f"http://127.0.0.1:{self.server_port}"
        self.rule: Callable[[str], Action] = lambda request: "pass"
        """Given the method and path, as in `POST /api/2.0/mlflow/runs/create`."""
        self.ignores_filters = False
        """Whether searches return everything, as on GitLab."""
        self.closed = threading.Event()
        self.held: list[Callable[[], object]] = []

    def release(self) -> None:
        while self.held:
            self.held.pop()()


class _Handler(BaseHTTPRequestHandler):
    server: Proxy
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # clients get killed here
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def _serve(self) -> None:
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        method, path = self.command, self.path
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _NOT_FORWARDED}
        complete = len(body) == size
        if self.server.ignores_filters and path.partition("?")[0].endswith("/search"):
            path = re.sub(r"filter=[^&]*", "", path)
            body = body and json.dumps(json.loads(body) | {"filter": ""}).encode()

        def forward() -> tuple[int, str, bytes]:
            with closing(HTTPConnection(self.server.upstream)) as connection:
                connection.request(method, path, body, headers)
                answer = connection.getresponse()
                return answer.status, answer.getheader("Content-Type", ""), answer.read()

        action = self.server.rule(f"{method} {path}") if complete else "drop"
        if action == "hang":
            self.server.closed.wait()
        if action in ("drop", "hang"):
            self.close_connection = True
            return
        if action == "fail early":
            self.server.held.append(forward)
        elif action == "fail after":
            forward()
        error = _ERRORS.get(action, (503, "text/plain", b"Service Unavailable"))
        status, kind, content = forward() if action == "pass" else error
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve


def is_write(request: str) -> bool:
    return not request.startswith("GET") and "search" not in request


@contextmanager
def proxy_to(upstream: str) -> Iterator[Proxy]:
    with Proxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.closed.set()
            proxy.shutdown()
