"""The permutation test: how the whole procedure scores on labels that the features cannot know."""

from contextlib import closing
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from cvtrack.common.messages import logger
from cvtrack.common.seeds import derive_seed
from cvtrack.config.options import PermutationScheme
from cvtrack.data.dataset import Dataset
from cvtrack.data.splits.draw import draw_plan
from cvtrack.engine.events import Callbacks
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.pool import Pool
from cvtrack.evaluation.analyses.relabelling import choose_scheme, describe_scheme, draw_donors
from cvtrack.evaluation.nested_cv import compute_score
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.split_audit import audited
from cvtrack.exceptions import FitError, InputError

_MAX_DRAWS = 200


def permutation_test(
    evaluation: Evaluation,
    record: Record,
    count: int,
    pool: Pool,
    journal: Journal,
    callbacks: Callbacks,
) -> pd.DataFrame:
    """Return a row for the real labels, and then one for each permutation."""
    scores, data = [record.main_summary.estimate], _permuted_rows(evaluation)
    scheme = choose_scheme(data, evaluation.options.analyses.permutation_scheme)
    for number in range(1, count + 1):
        name = f"permutation-{scheme}-{number}"
        if journal.note(name) is None:
            callbacks.poll()
            # Other labels are another data set, which needs a journal of its own.
            with closing(Journal(journal.folder / name)) as own_journal:
                journal.setdefault(
                    name, _score(evaluation, scheme, number, pool, own_journal, callbacks)
                )
                own_journal.remove()
            if number % max(10, count // 10) == 0:
                logger.info(f"{number:,} of {count:,} permutations are done")
        scores.append(journal.note(name))

    merits = evaluation.metrics[0].sign * np.array(scores)
    # Ties, to within rounding, and undefined scores count against the model.
    is_worse = (merits < merits[0]) & ~np.isclose(merits, merits[0], rtol=1e-12, atol=0)
    return pd.DataFrame(
        {
            "permutation": range(count + 1),
            "score": scores,
            "p_value": (~is_worse).mean(),
            "scheme": describe_scheme(data, scheme),
        }
    )


def permuted(evaluation: Evaluation, scheme: PermutationScheme, number: int) -> Evaluation:
    """Return the evaluation on other labels. They are redrawn until they pass the split audit."""
    data, plan, seed = evaluation.data, evaluation.plan, evaluation.options.seed
    metrics = evaluation.metrics[:1]
    rows = np.sort(plan.rows.positions())
    without_holdout = _permuted_rows(evaluation)
    random = np.random.RandomState(derive_seed(seed, "permutation", number))
    for _ in range(_MAX_DRAWS):
        donors = np.arange(len(data))
        donors[rows] = rows[draw_donors(without_holdout, scheme, random)]
        relabelled = _relabelled(data, donors)
        try:
            if data.time is None and not isinstance(evaluation.outer, list):
                # Folds that are stratified for the real labels would make all others score worse.
                relabelled = relabelled.take(rows)
                plan = draw_plan(relabelled, evaluation.outer, evaluation.inner_in_use, seed)
            usable = audited(plan, relabelled, metrics)
        except InputError as error:
            problem = error
        else:
            return replace(
                evaluation.without_extras(),
                data=relabelled,
                plan=usable,
                metrics=metrics,
                holdout=None,
            )
    raise InputError(
        f"`permutation_test` found no permuted labels that suit the splits in {_MAX_DRAWS} draws. "
        f"{problem}"
    )


def _permuted_rows(evaluation: Evaluation) -> Dataset:
    return evaluation.data.without_features().take(np.sort(evaluation.plan.rows.positions()))


def _relabelled(data: Dataset, donors: np.ndarray) -> Dataset:
    """Return the data with other rows' labels. Weights and metadata go with their labels."""
    moved = data.with_targets_of(donors)

    def in_place_of(old: Any, new: Any) -> Any:  # or code that aligns by index would undo the move
        return new.set_axis(old.index) if isinstance(old, pd.DataFrame | pd.Series) else new

    metadata = {
        name: in_place_of(data.metadata[name], value) for name, value in moved.metadata.items()
    }
    return replace(moved, given_y=in_place_of(data.given_y, moved.given_y), metadata=metadata)


def _score(
    evaluation: Evaluation,
    scheme: PermutationScheme,
    number: int,
    pool: Pool,
    journal: Journal,
    callbacks: Callbacks,
) -> float:
    try:
        return compute_score(permuted(evaluation, scheme, number), pool, journal, callbacks)
    except FitError as error:  # some models cannot be fitted to noise
        logger.warning(f"Permutation {number} gave no score, and counts against the model. {error}")
        return nan
