"""The permutation test: how the whole procedure, tuning included, scores on labels that the features cannot know."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from math import nan

import numpy as np
import pandas as pd

from cvtrack.common.seeds import derive
from cvtrack.data.dataset import take
from cvtrack.data.splits.draw import draw_plan
from cvtrack.engine.journal import Journal
from cvtrack.engine.workers.local import Pool
from cvtrack.evaluation.analyses.relabelling import donors, scheme_of
from cvtrack.evaluation.nested_cv import compute
from cvtrack.evaluation.prepare import Evaluation
from cvtrack.evaluation.record import Record
from cvtrack.evaluation.split_audit import audit
from cvtrack.exceptions import FitError, InputError

_DRAWS = 200


def permutation_test(
    evaluation: Evaluation,
    record: Record,
    count: int,
    pool: Pool,
    journal: Journal,
    tick: Callable[[], None],
    tell: Callable[[str], None],
) -> pd.DataFrame:
    scores = [record.about.summary[0].estimate]
    for number in range(1, count + 1):
        name = f"permutation-{number}"
        if journal.note(name) is None:
            tick()
            # Other labels are another data set, which needs a journal of its own.
            with closing(Journal(journal.folder / name)) as own:
                try:
                    score = (
                        compute(permuted(evaluation, number), pool, own, tick=tick)
                        .record.about.summary[0]
                        .estimate
                    )
                # Some models cannot be fitted to noise, which must not cost the evaluation.
                except FitError as error:
                    score = nan
                    tell(
                        f"Permutation {number} gave no score, and counts against the model. {error}"
                    )
                journal.settle(name, score)
                own.remove()
            if number % max(10, count // 10) == 0:
                tell(f"{number:,} of {count:,} permutations are done")
        scores.append(journal.note(name))

    signed = evaluation.metrics[0].sign * np.array(scores)
    # Ties, to within rounding, and undefined scores count against the model.
    worse = (signed < signed[0]) & ~np.isclose(signed, signed[0], rtol=1e-12, atol=0)
    scheme = scheme_of(evaluation.data.take(evaluation.plan.final.train.positions()))
    return pd.DataFrame(
        {
            "permutation": range(count + 1),
            "score": scores,
            "p_value": (~worse).mean(),
            "scheme": scheme,
        }
    )


def permuted(evaluation: Evaluation, number: int) -> Evaluation:
    """The evaluation on other labels. Those that the audit would refuse, as it did not the real ones, are redrawn."""
    data, plan, seed = evaluation.data, evaluation.plan, evaluation.options.seed
    rows = np.sort(plan.final.train.positions())
    unsealed = data.take(rows)
    random = np.random.RandomState(derive(seed, "permutation", number))
    for _ in range(_DRAWS):
        source = np.arange(len(data))
        source[rows] = rows[donors(unsealed, random)]
        # A weight goes with its label, since it is often made from it.
        other = replace(
            data, y=data.y.take(source).reset_index(drop=True), weight=take(data.weight, source)
        )
        try:
            if data.time is None and not isinstance(evaluation.outer, list):
                # Folds that are stratified for the real labels alone would make all others score
                # worse.
                other = other.take(rows)
                plan = draw_plan(
                    other, evaluation.outer, evaluation.inner if plan.final.inner else None, seed
                )
            audit(plan, other, evaluation.metrics[:1])
        except InputError as error:
            problem = error
        else:
            return replace(
                evaluation, data=other, plan=plan, metrics=evaluation.metrics[:1], holdout=None
            )
    raise InputError(
        f"`permutation_test` found no permuted labels that suit the splits in {_DRAWS} draws. "
        f"{problem}"
    )
