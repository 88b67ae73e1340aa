"""A real `mlflow server` on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import requests


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def kill_tree(process):
    with suppress(psutil.Error):
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.Error):
                each.kill()
    process.wait()


@contextmanager
def mlflow_server(folder, *arguments, backend=None, port=None, env=None):
    port = port or free_port()
    uri = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", backend or f"sqlite:///{folder}/mlflow.db", *arguments]
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | (env or {})
    with (folder / "server.log").open("a") as log:
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
    try:
        for _ in range(900):
            assert process.poll() is None, (folder / "server.log").read_text()
            with suppress(requests.RequestException):
                requests.get(f"{uri}/health", timeout=5)
                break
            time.sleep(0.2)
        yield uri
    finally:
        kill_tree(process)
