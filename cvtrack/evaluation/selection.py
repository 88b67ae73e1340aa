"""Checking the option `select` against the models."""

from collections.abc import Iterator, Sequence
from numbers import Real

from cvtrack.common.errors import did_you_mean
from cvtrack.config.options import Options
from cvtrack.config.samplers import Sampling
from cvtrack.config.space import Choices, all_dimensions, quiet_optuna
from cvtrack.data.splits.plan import SplitPlan
from cvtrack.exceptions import OptionError

_SAMPLE_TRIALS = 50


def with_full_paths(options: Options, samplings: Sequence[Sampling], plan: SplitPlan) -> Options:
    """Return the options with each parameter of `select` under its path in the space.

    Raise `OptionError` if the rule could change nothing.
    """
    if options.select == "best":
        return options
    if not options.simpler_ends and len(samplings) == 1:
        raise OptionError(
            ("select",),
            "is one_se, which chooses between models, and there is only one. To choose between its "
            "trials, name the simpler end of a parameter, as in {one_se: {alpha: high}}.",
        )
    if any(len(fold.inner) == 1 for fold in plan):
        raise OptionError(("select",), "needs a standard error. Give `inner` at least 2 folds.")
    if not options.simpler_ends:
        return options

    tuned: dict[str, list[object]] = {}
    for sampling in samplings:
        for path, value in _tuned_values(sampling):
            tuned.setdefault(path, []).append(value)
    ends = {}
    for name, end in options.simpler_ends.items():
        paths = [name] if name in tuned else [path for path in tuned if path.endswith(f"__{name}")]
        if not paths:
            raise OptionError(
                ("select", "one_se", name), f"is not tuned. {did_you_mean(name, tuned)}"
            )
        for path in paths:
            if not all(value is None or isinstance(value, Real) for value in tuned[path]):
                raise OptionError(
                    ("select", "one_se", name), "has values that are not numbers. Name another."
                )
            ends[path] = end
    return options.model_copy(update={"select": {"one_se": ends}})


def _tuned_values(sampling: Sampling) -> Iterator[tuple[str, object]]:
    """Yield each tuned parameter's path with some of its values."""
    for path, dimension in all_dimensions(sampling.model.space):
        for value in dimension.values if isinstance(dimension, Choices) else [dimension.low]:
            yield path, value
    if sampling.model.function:
        with quiet_optuna():
            points = sampling.spread(_SAMPLE_TRIALS)
        for point in points:
            yield from point.items()
