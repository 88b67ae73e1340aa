"""Ways to run cvtrack in a test, cheapest first."""

import io
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest

from benchmarks.scratch import scratch
from cvtrack.api.result import Result
from cvtrack.cli.app import run_command
from cvtrack.evaluation.analyses.run_analyses import run_analyses
from cvtrack.evaluation.prepare import prepare
from cvtrack.evaluation.run import evaluate

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def untracked(model, X, y, n_jobs=0, **arguments):
    """`cvtrack.run` without MLflow, and by default without worker processes."""
    evaluation = prepare(model, X, y, **arguments)
    with scratch(n_jobs) as (pool, journal):
        computed = evaluate(evaluation, pool, journal)
        computed.check_final_fit()
        record = run_analyses(evaluation, computed.record, pool, journal)
    return Result(record, "", "", "", computed.load_model)


def cli(*arguments):
    """The command line, in this process. Pass `--n-jobs 0` to save starting workers."""
    out, err, argv = io.StringIO(), io.StringIO(), ["cvtrack", *map(str, arguments)]
    with redirect_stdout(out), redirect_stderr(err), patch.object(sys, "argv", argv), pytest.raises(SystemExit) as end:
        run_command()
    return subprocess.CompletedProcess(argv, end.value.code or 0, out.getvalue(), err.getvalue())


def python(*arguments, **options):
    """A new Python process."""
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


def blocks(page, language):
    """The code blocks of a page of the manual."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
