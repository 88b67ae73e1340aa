"""`python -m benchmarks.launchers` tries the ways of starting and installing cvtrack that build an environment.

It works on a clone of the last commit, and takes several minutes. MLflow's default manager needs pyenv.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.speed.processes import ROOT, empty_folder, header, row, timed
from tests.support.servers import free_port

QUICK = ("-P", "trials=2", "-P", "seed=1")
PROBE = "\nimport sys, importlib.metadata as m\nprint('edited', m.version('cachetools'))\n"


def main(folder: Path) -> None:
    clone, elsewhere = folder / "project", folder / "elsewhere"
    subprocess.run(["git", "clone", "-q", ROOT, clone], check=True)
    elsewhere.mkdir()

    def launch(what: str, project: object, manager: str, *settings: str, expect: str = "likely between") -> None:
        choice = () if manager == "default" else ("--env-manager", manager)
        arguments = ("-m", "mlflow", "run", project, *choice, *settings)
        done = timed(*arguments, folder=elsewhere, MLFLOW_ENV_ROOT=str(folder / manager), PYTHONPATH="")
        assert expect in done.output, done.output
        row(what, manager, f"{done.seconds:.0f} s")

    header("Start", "Manager", "Whole process")
    for manager in ("local", "uv", *["default"] * bool(shutil.which("pyenv"))):
        launch("mlflow run, no arguments", clone, manager)

    port = free_port()
    daemon = [
        os.path.join(subprocess.getoutput("git --exec-path"), "git-daemon"),
        "--listen=127.0.0.1",
        f"--port={port}",
    ]
    with subprocess.Popen([*daemon, "--export-all", f"--base-path={folder}"]) as server:
        try:
            time.sleep(1)
            url = f"git://127.0.0.1:{port}/project"
            launch("mlflow run, from a git URL", url, "uv", "-P", "config=examples/time_ordered.yaml", *QUICK)
            subprocess.run([sys.executable, "-m", "uv", "build", "-q", "--wheel", clone], check=True)
            for what, source in {
                "a wheel": next(clone.glob("dist/*.whl")),
                "a git URL": f"git+{clone.as_uri()}",
            }.items():
                tool = (
                    "-m",
                    "uv",
                    "tool",
                    "run",
                    "--isolated",
                    "--python",
                    sys.executable,
                    "--from",
                    source,
                    "cvtrack",
                )
                done = timed(*tool, "run", clone / "examples" / "penguins.yaml", "--trials", 2, PYTHONPATH="")
                assert "likely between" in done.output
                row(f"cvtrack run, installed from {what}", "uv", f"{done.seconds:.0f} s")
        finally:
            server.terminate()

    with (clone / "cvtrack" / "cli" / "app.py").open("a") as file:
        file.write(PROBE)
    launch("after an edit to the code", clone, "uv", *QUICK, expect="edited")
    pins = clone / "requirements.txt"
    pins.write_text(re.sub("cachetools==.*", "cachetools==6.2.0", pins.read_text()))
    launch("after a change to a pin", clone, "uv", *QUICK, expect="edited 6.2.0")


if __name__ == "__main__":
    with empty_folder() as scratch:
        main(scratch)
