"""Real servers on loopback: MLflow, PostgreSQL and Dask."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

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


def postgres_folder():
    """Debian keeps the server's programs off the PATH."""
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    return found and Path(found).resolve().parent


def missing_for_a_team():
    needs = {"PostgreSQL": postgres_folder(), "mlflow[auth]": find_spec("flask_wtf"), "psycopg2": find_spec("psycopg2")}
    return [name for name, found in needs.items() if not found]


@contextmanager
def postgres():
    """The URI of a private cluster, with its password."""
    programs, port, password = postgres_folder(), free_port(), secrets.token_hex(8)
    owner = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with TemporaryDirectory() as folder:  # pytest's own folders are closed to other users

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, cwd=folder, check=True, capture_output=True, **owner)

        Path(folder, "password").write_text(password)
        for path in (folder, f"{folder}/password") if owner else ():
            shutil.chown(path, "postgres")
        run("initdb", "--no-sync", "-U", "mlflow", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8")
        options = f"-h 127.0.0.1 -p {port} -c unix_socket_directories= -c fsync=off"
        run("pg_ctl", "start", "--timeout", "300", "-l", "log", "-o", options)
        try:
            yield f"postgresql+psycopg2://mlflow:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@contextmanager
def team_server(folder, database, admin_password):
    """As in docs/team.md: on PostgreSQL, serving artifacts, with authentication on."""
    (folder / "auth.ini").write_text(
        f"[mlflow]\ndefault_permission = READ\ndatabase_uri = {database}\nadmin_username = admin\n"
        "auth_cache_ttl_seconds = 60\n"
    )
    env = {"MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini"), "MLFLOW_AUTH_ADMIN_PASSWORD": admin_password}
    env["MLFLOW_FLASK_SERVER_SECRET_KEY"] = secrets.token_hex()
    arguments = "--app-name", "basic-auth", "--artifacts-destination", str(folder / "artifacts")
    with mlflow_server(folder, *arguments, backend=database, env=env) as uri:
        yield uri


class DaskCluster:
    """A scheduler and workers in processes of their own, in an empty folder, where MLflow cannot be imported."""

    def __init__(self, folder):
        self.folder, self.address, self.processes = folder, f"tcp://127.0.0.1:{free_port()}", []
        (folder / "mlflow.py").write_text("raise ImportError('A worker must do without MLflow.')")
        self._env = os.environ | {"PYTHONPATH": str(folder), "DASK_TEMPORARY_DIRECTORY": str(folder)}
        port = self.address.rpartition(":")[2]
        self.scheduler = self._start("scheduler", "--port", port)

    def add_worker(self, nanny=False):
        return self._start("worker", self.address, "--nthreads", "1", "--nanny" if nanny else "--no-nanny")

    def close(self):
        for process in self.processes:
            kill_tree(process)

    def _start(self, *arguments):
        # Even without a dashboard, Dask serves HTTP on that address, by default on every interface.
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (self.folder / "dask.log").open("a") as log:
            self.processes.append(subprocess.Popen(command, cwd=self.folder, env=self._env, stdout=log, stderr=log))
        return self.processes[-1]
