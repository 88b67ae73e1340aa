"""What the options `keep_models` and `on_fold` add, once every fold is fitted."""

import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import nan
from typing import TYPE_CHECKING

from cvtrack.common.errors import USER_ERRORS, Terminated, describe_error
from cvtrack.common.messages import logger
from cvtrack.config.options import Options
from cvtrack.evaluation.nested_cv import Computed
from cvtrack.evaluation.on_fold import FoldOutput, call_on_fold
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.exceptions import FitError
from cvtrack.tracking.fold_files import log_fold_model, log_fold_output
from cvtrack.tracking.node import safe_key
from cvtrack.tracking.provenance.gate import Gate
from cvtrack.tracking.provenance.private_content import HOLDS_SECRET
from cvtrack.tracking.run_layout import fold_path
from cvtrack.tracking.uploader import Step

if TYPE_CHECKING:
    from cvtrack.tracking.run_writer import RunWriter

FoldOutputs = dict[tuple[str, int], FoldOutput]
"""By model and fold."""

FOLD_MODELS = "fold models"


def run_on_fold(
    evaluation: Evaluation, computed: Computed, poll: Callable[[], None]
) -> FoldOutputs:
    """Call `on_fold` for each model and fold. Raise `FitError` if it fails."""
    assert evaluation.on_fold is not None
    outputs: FoldOutputs = {}
    folds = {fold.number: fold for fold in evaluation.plan.folds}
    for (model, number), pickled in computed.fold_models.items():
        poll()
        try:
            output = call_on_fold(
                evaluation.on_fold, pickled, folds[number], evaluation.data, evaluation.options.seed
            )
        except Terminated:
            raise
        except USER_ERRORS as error:
            raise FitError(
                f"`on_fold` failed for {model} on fold {number}. Fix it, or leave it out: "
                f"{describe_error(error)}"
            ) from error
        numbers = {
            _column_for(name, computed.record): value for name, value in output.numbers.items()
        }
        outputs[model, number] = replace(output, numbers=numbers)
    return outputs


def with_fold_numbers(record: Record, outputs: FoldOutputs) -> Record:
    """Return the record with a column of `searches` for each number."""
    names = dict.fromkeys(name for output in outputs.values() for name in output.numbers)
    searches = record.searches
    rows = [
        outputs.get(key, FoldOutput()).numbers
        for key in zip(searches["model"], searches["fold"], strict=True)
    ]
    columns = {name: [row.get(name, nan) for row in rows] for name in names}
    return replace(record, searches=searches.assign(**columns)).with_info(fold_numbers=tuple(names))


def fold_steps(
    computed: Computed, outputs: FoldOutputs, options: Options, gate: Gate
) -> dict[str, Step]:
    """Return the steps of the upload that log those, by the names that their errors get."""
    steps: dict[str, Step] = {}
    if outputs:
        cleaned = {key: gate.fold_output(output) for key, output in outputs.items()}
        steps["output of on_fold"] = partial(_log_outputs, computed.record, cleaned)
    if not options.keep_models:
        return steps
    models = map(pickle.loads, computed.fold_models.values())
    if not options.log_model and any(map(gate.secrets_in, models)):
        logger.warning(
            f"The folds' models are not logged, as {HOLDS_SECRET}. Set `log_model` to true to log "
            "them."
        )
        return steps
    return steps | {FOLD_MODELS: partial(_log_models, computed.record, computed.fold_models)}


def _log_outputs(record: Record, outputs: FoldOutputs, writer: "RunWriter") -> None:
    for (model, fold), output in outputs.items():
        path = fold_path(record.info.models, model, fold)
        writer.log_metrics(path, output.numbers)
        log_fold_output(writer, path, output)


def _log_models(record: Record, models: dict[tuple[str, int], bytes], writer: "RunWriter") -> None:
    for (model, fold), pickled in models.items():
        log_fold_model(writer, fold_path(record.info.models, model, fold), pickle.loads(pickled))


def _column_for(name: str, record: Record) -> str:
    """Return a name for a number, which is none of the fold's own metrics or columns."""
    key = safe_key(name)
    is_taken = key in (*record.searches.columns, "group", "threshold")
    return f"on_fold.{key}" if is_taken or key == f"inner_{record.main_summary.metric}" else key
