"""Metrics under their plain names, computed from predictions by scikit-learn's own functions."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any, Literal

import numpy as np
from sklearn import metrics as sk

from cvtrack.data.tasks.task import Target
from cvtrack.exceptions import InputError, KeyedError, show_argument, suggestion

Response = Literal["prediction", "proba", "decision"]
"""`prediction` holds class codes or values. The others have a column for each class; `decision` is
`decision_function` where the estimator has one, and else its probabilities."""

Responses = Mapping[Response, np.ndarray]


@dataclass(frozen=True)
class Metric:
    name: str
    loss: bool = False
    """Whether smaller is better. Values are never negated for display."""
    bounds: tuple[float, float] = (-inf, inf)
    suits: Literal["binary", "classification", "regression", "any"] = "any"
    needs: Literal["nothing", "two values", "every class"] = "nothing"
    """What the scored rows must hold for the value to mean anything."""
    response: Response = "prediction"
    function: Callable[..., float] | None = field(default=None, compare=False)
    """Scores predictions. Without it, the metric is known only through `scorer`."""
    scorer: Callable[..., float] | None = field(default=None, compare=False)

    @property
    def sign(self) -> int:
        """Multiplies a value into one where greater is better."""
        return -1 if self.loss else 1

    def least_values(self, target: Target) -> int:
        """How many different target values the scored rows must hold."""
        return {"nothing": 1, "two values": 2, "every class": len(target.classes)}[self.needs]

    def __reduce_ex__(self, protocol: Any) -> Any:
        """By name where it has one: under `mlflow.autolog()`, scikit-learn's functions would bring MLflow along."""
        return (
            (_resolve, (self.name,))
            if KNOWN.get(self.name) is self
            else super().__reduce_ex__(protocol)
        )

    def value(
        self, target: Target, y: np.ndarray, responses: Responses, weight: np.ndarray | None = None
    ) -> float:
        assert self.function is not None
        return float(self.function(target, y, responses[self.response], weight))


def _plain(
    function: Callable[..., float],
    target: Target,
    y: Any,
    response: Any,
    weight: Any,
    **options: Any,
) -> float:
    return function(y, response, sample_weight=weight, **options)


def _of_positive(
    function: Callable[..., float], target: Target, y: Any, response: Any, weight: Any
) -> float:
    response = response[:, target.positive] if response.ndim == 2 else response
    return function(y, response, sample_weight=weight, pos_label=target.positive)


def _by_class(
    function: Callable[..., float],
    target: Target,
    y: Any,
    response: Any,
    weight: Any,
    **options: Any,
) -> float:
    response = response[:, 1] if len(target.classes) == 2 else response
    return function(
        y, response, sample_weight=weight, labels=np.arange(len(target.classes)), **options
    )


def _known() -> dict[str, Metric]:
    share = partial(Metric, bounds=(0, 1), suits="classification", needs="two values")
    ranking = partial(share, needs="every class", response="decision")
    loss = partial(Metric, loss=True, bounds=(0, inf), suits="regression")
    proba_loss = partial(loss, suits="classification", response="proba")
    known = [
        share("accuracy", needs="nothing", function=partial(_plain, sk.accuracy_score)),
        share("balanced_accuracy", function=partial(_plain, sk.balanced_accuracy_score)),
        share("matthews_corrcoef", bounds=(-1, 1), function=partial(_plain, sk.matthews_corrcoef)),
        ranking("roc_auc", suits="binary", function=partial(_by_class, sk.roc_auc_score)),
        ranking(
            "average_precision",
            suits="binary",
            function=partial(_of_positive, sk.average_precision_score),
        ),
        proba_loss("log_loss", function=partial(_by_class, sk.log_loss)),
        proba_loss("brier_score", function=partial(_by_class, sk.brier_score_loss)),
    ]
    for name, function in {
        "r2": sk.r2_score,
        "explained_variance": sk.explained_variance_score,
    }.items():
        known.append(
            share(name, bounds=(-inf, 1), suits="regression", function=partial(_plain, function))
        )
    for error in ("mean_squared", "mean_squared_log", "root_mean_squared", "root_mean_squared_log", "mean_absolute",
                  "mean_absolute_percentage", "median_absolute"):  # fmt: skip
        known.append(
            loss(f"{error}_error", function=partial(_plain, getattr(sk, f"{error}_error")))
        )
    for name in ("mean_poisson_deviance", "mean_gamma_deviance"):
        known.append(loss(name, function=partial(_plain, getattr(sk, name))))
    for name in ("f1", "precision", "recall", "jaccard"):
        function = getattr(sk, f"{name}_score")
        known.append(share(name, suits="binary", function=partial(_of_positive, function)))
        for average in ("macro", "micro", "weighted"):
            needs: Any = "nothing" if average == "micro" else "two values"
            known.append(
                share(
                    f"{name}_{average}",
                    needs=needs,
                    function=partial(_plain, function, average=average),
                )
            )
    for scheme in ("ovr", "ovo"):
        for suffix, average in (("", "macro"), ("_weighted", "weighted")):
            function = partial(_by_class, sk.roc_auc_score, multi_class=scheme, average=average)
            known.append(ranking(f"roc_auc_{scheme}{suffix}", response="proba", function=function))
    return {metric.name: metric for metric in known}


KNOWN = _known()
_SHORT = {
    "mse": "mean_squared_error",
    "rmse": "root_mean_squared_error",
    "mae": "mean_absolute_error",
    "auc": "roc_auc",
}


def resolve_metrics(scoring: Any) -> tuple[Metric, ...]:
    """Metrics from a name, a scorer, or a list or dict of them."""
    found = []
    for item in scoring if isinstance(scoring, list | tuple) else [scoring]:
        found += [
            _resolve(it, name)
            for name, it in (item.items() if isinstance(item, Mapping) else [(None, item)])
        ]
    names = [metric.name for metric in found]
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"`scoring` gives the metrics {names}. Give at least one, and each once; a dict names "
            "your own scorers."
        )
    return tuple(found)


def _resolve(scorer: Any, name: str | None = None) -> Metric:
    names = {known.removeprefix("neg_"): known for known in sk.get_scorer_names()}
    if isinstance(scorer, str):
        plain = scorer.removeprefix("neg_")
        if plain not in names:
            raise KeyedError(
                ("scoring",),
                f"names no known metric: {scorer!r}. "
                f"{suggestion(_SHORT.get(plain.lower(), plain), names)}",
            )
        return KNOWN.get(plain) or Metric(
            plain, names[plain] != plain, scorer=sk.get_scorer(names[plain])
        )
    if not callable(scorer) or _takes_predictions(scorer):
        shown = show_argument(getattr(scorer, "__name__", scorer))
        raise InputError(
            f"`scoring` holds {shown}, which is not a scorer. Give a name such as "
            "'roc_auc', or wrap a function of (y_true, y_pred) in `sklearn.metrics.make_scorer`, "
            "with greater_is_better=False if it is a loss."
        )
    # A scorer's repr is the only public view of its function, sign and options.
    shown = repr(scorer)
    made = re.match(r"make_scorer\(\W*(\w+)", shown)
    if made and name is None:
        for plain, known in names.items():
            # The user's own function may have the name of one of scikit-learn's.
            theirs = sk.get_scorer(known)
            if (
                shown == repr(theirs)
                and scorer._score_func.__module__ == theirs._score_func.__module__
            ):
                return _resolve(plain)
    name = re.sub(
        r"[^\w.-]+", "_", name or (made[1] if made else getattr(scorer, "__name__", "score"))
    ).strip("_")
    loss = bool(made) and "greater_is_better=False" in shown
    if made and not loss and re.search("_(error|loss|deviance)$", made[1]):
        raise InputError(
            f"The scorer for {made[1]} says that greater is better, so the search would pick the "
            "worst model. Pass greater_is_better=False to `make_scorer` or, if that is meant, give "
            "the function another name."
        )
    # A known name always means the known metric, in MLflow and to whoever loads the run.
    return Metric(f"custom_{name}" if name in (*names, "score") else name, loss, scorer=scorer)


def _takes_predictions(function: Callable[..., Any]) -> bool:
    return next(iter(inspect.signature(function).parameters), "") in (
        "y_true",
        "y",
        "y1",
        "labels_true",
    )


def check_suits(metric: Metric, target: Target) -> None:
    if metric.suits in ("any", target.task) or (
        metric.suits == "binary" and len(target.classes) == 2
    ):
        return
    fitting = [name for name, known in KNOWN.items() if known.suits == target.task]
    variants = [name for name in fitting if name.startswith(metric.name)] or fitting[:5]
    kind = f"has {len(target.classes)} classes" if target.classes else "is a quantity"
    wanted = "two classes" if metric.suits == "binary" else metric.suits
    raise InputError(
        f"{metric.name} is for {wanted}, but the target {target.name!r} {kind}. Use "
        f"{', '.join(variants)}."
    )
