"""What is evaluated. The estimators are cheap and the searches short, so that many samples can be drawn."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna.distributions import IntDistribution
from optuna.samplers import TPESampler
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from benchmarks.coverage.populations import Real, Simulated

LOGISTIC = LogisticRegression(solver="liblinear"), {"C": [0.05, 0.5, 5]}
RIDGE = Ridge(), {"alpha": [0.1, 3, 100]}
TREE = DecisionTreeClassifier(), {"min_samples_leaf": [2, 8, 30]}
NEIGHBOURS = KNeighborsClassifier(algorithm="brute"), {"n_neighbors": [1, 5, 25]}
SCREENED = Pipeline([("screen", SelectKBest()), ("fit", LOGISTIC[0])]), {"screen__k": [2, 8, 30]}
SEARCHED_TREE = TREE[0], {"min_samples_leaf": IntDistribution(2, 30, log=True)}
BOOSTING = GradientBoostingRegressor(n_estimators=12, learning_rate=0.35), {"max_depth": [1, 3]}

BINARY = ("roc_auc", "accuracy", "f1", "log_loss")
RARE = ("roc_auc", "average_precision", "f1", "brier_score")
SEVERAL = ("accuracy", "f1_macro", "matthews_corrcoef", "brier_score")
QUANTITY = ("root_mean_squared_error", "r2", "mean_absolute_error", "median_absolute_error")


@dataclass(frozen=True)
class Scenario:
    population: Simulated | Real
    rows: int
    model: tuple[Any, dict[str, Any]]
    metrics: tuple[str, ...]
    options: dict[str, Any] = field(default_factory=dict)

    def arguments(self) -> dict[str, Any]:
        """For `cvtrack.run`: the same estimator on each of the two views, and the choice between them."""
        estimator, space = self.model
        steps = getattr(estimator, "steps", [("fit", estimator)])
        space = {path if "__" in path else f"fit__{path}": values for path, values in space.items()}
        models = {
            name: (Pipeline([("view", FunctionTransformer(_view, kw_args={"side": side})), *steps]), space)
            for side, name in enumerate(["left", "right"])
        }
        # A grid gives both the same candidates. A few random ones, kept for all folds, would make one truly better.
        return {"model": models, "scoring": list(self.metrics), "sampler": "grid"} | self.options


def _view(X: np.ndarray, side: int) -> np.ndarray:
    return np.hsplit(X, 2)[side]


def _eager_tpe(seed: int) -> TPESampler:
    """By default TPE would still be drawing at random when so short a search ends."""
    return TPESampler(n_startup_trials=2, seed=seed)


EVEN = (0.5, 0.5)
WAGES = Real("AER/CPS1988", "log(wage)", "education experience ethnicity smsa region parttime")
PRICES = Real("ggplot2/diamonds", "price * 1.0", "carat depth table x y z")
CUTS = Real("ggplot2/diamonds", "cut", "carat depth table price")
INSURED = Real("Ecdat/HI", "whi", "whrswk hhi education experience kidslt6 husby", weight="wght")
DEATHS = Real("DAAG/nassCDS", "dead", "dvcat airbag seatbelt frontal sex ageOFocc")
BIRTHS = Real("AER/Fertility2", "morekids", "gender1 gender2 age afam hispanic other work")
GRADES = Real("mlmRev/Chem97", "score * 1.0", "gender age gcsescore", groups="school")
VISITS = Real("COUNT/rwm5yr", "docvis > 0", "age outwork female married kids hhninc educ", groups="id")
WEATHER = Real("stevedata/clemson_temps", "tmax", "tmin", lags=(1, 2))
DEMAND = Real("fpp2/elecdemand", "Demand", "WorkDay Temperature", lags=(48, 336))

SCENARIOS = {
    "small": Scenario(Simulated(EVEN), 50, LOGISTIC, BINARY),
    "rare class": Scenario(Simulated((0.92, 0.08), 1.3), 300, LOGISTIC, RARE),
    "near perfect": Scenario(Simulated(EVEN, 2.8), 60, LOGISTIC, BINARY),
    "noise": Scenario(Simulated(EVEN, 0), 100, TREE, BINARY),
    "500 features": Scenario(Simulated(EVEN, 1.2, features=500), 90, SCREENED, BINARY),
    "five classes": Scenario(Simulated((0.3, 0.3, 0.2, 0.1, 0.1), 2), 200, NEIGHBOURS, (*SEVERAL[:3], "roc_auc_ovr")),
    "uneven weights": Scenario(Simulated((), weighted=True), 200, RIDGE, QUANTITY),
    "heavy tails": Scenario(Simulated((), heavy_tails=True), 150, RIDGE, QUANTITY),
    "TPE": Scenario(Simulated(EVEN), 150, SEARCHED_TREE, BINARY, {"sampler": _eager_tpe, "trials": 6}),
    "three folds": Scenario(Simulated(()), 90, RIDGE, QUANTITY, {"outer": 3, "inner": 2}),
    "two repeats": Scenario(Simulated(()), 60, RIDGE, QUANTITY, {"outer": {"folds": 4, "repeats": 2}, "inner": 3}),
    "overlapping tests": Scenario(Simulated(()), 120, RIDGE, QUANTITY, {"outer": ShuffleSplit(5, test_size=0.3)}),
    "30 groups": Scenario(Simulated(EVEN, group_size=8), 240, LOGISTIC, BINARY),
    "6 groups": Scenario(Simulated((), group_size=20), 120, RIDGE, QUANTITY, {"outer": "loo", "inner": 5}),
    "series": Scenario(Simulated((), memory=0.7), 240, RIDGE, QUANTITY, {"inner": 2}),
    "groups in time": Scenario(Simulated((), group_size=5, memory=0.5), 300, RIDGE, QUANTITY, {"inner": 2}),
    "wages": Scenario(WAGES, 100, RIDGE, QUANTITY),
    "diamond prices, boosting": Scenario(PRICES, 200, BOOSTING, QUANTITY),
    "diamond cuts": Scenario(CUTS, 500, TREE, SEVERAL),
    "insurance, survey weights": Scenario(INSURED, 200, LOGISTIC, BINARY),
    "crash deaths": Scenario(DEATHS, 600, LOGISTIC, RARE),
    "third child": Scenario(BIRTHS, 2000, LOGISTIC, BINARY),
    "grades, by school": Scenario(GRADES, 300, RIDGE, QUANTITY),
    "doctor visits, by person": Scenario(VISITS, 300, LOGISTIC, BINARY),
    "daily temperature": Scenario(WEATHER, 730, RIDGE, QUANTITY, {"inner": 2}),
    "power demand": Scenario(DEMAND, 1000, RIDGE, QUANTITY, {"inner": 2}),
}
