"""What is evaluated. The interval's rule was chosen on `DEVELOPMENT`, and its figures come from `REPORTED`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna.distributions import FloatDistribution, IntDistribution
from optuna.samplers import TPESampler
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sksurv.linear_model import CoxPHSurvivalAnalysis

from benchmarks.coverage.populations import Real, Simulated
from benchmarks.coverage.scorers import OF_CLASSES, OF_QUANTITIES

LOGISTIC = LogisticRegression(solver="liblinear"), {"C": [0.05, 0.5, 5]}
RIDGE = Ridge(), {"alpha": [0.1, 3, 100]}
TREE = DecisionTreeClassifier(), {"min_samples_leaf": [2, 8, 30]}
NEIGHBOURS = KNeighborsClassifier(algorithm="brute"), {"n_neighbors": [1, 5, 25]}
SCREENED = Pipeline([("screen", SelectKBest()), ("fit", LOGISTIC[0])]), {"screen__k": [2, 8, 30]}
SEARCHED_TREE = TREE[0], {"min_samples_leaf": IntDistribution(2, 30, log=True)}
BOOSTING = GradientBoostingRegressor(n_estimators=12, learning_rate=0.35), {"max_depth": [1, 3]}
FOREST = RandomForestClassifier(10, min_samples_leaf=5), {}
LASSO = Lasso(), {"alpha": [0.01, 0.1]}
REGRESSION_TREE = DecisionTreeRegressor(), {"min_samples_leaf": [3, 15]}
LOCAL_MEAN = KNeighborsRegressor(algorithm="brute"), {}
FIXED_LOGISTIC, FIXED_RIDGE, FIXED_SVM = (LOGISTIC[0], {}), (Ridge(), {}), (SVC(), {})
COX = CoxPHSurvivalAnalysis(alpha=1, tol=1e-4), {}
SEARCHED_SVM = SVC(), {"C": FloatDistribution(0.01, 100, log=True), "gamma": FloatDistribution(1e-3, 1, log=True)}
SEARCHED_DEPTH = DecisionTreeRegressor(), SEARCHED_TREE[1] | {"max_depth": IntDistribution(2, 12)}

BINARY = ("roc_auc", "accuracy", "f1", "log_loss")
RARE = ("roc_auc", "average_precision", "f1", "brier_score")
SEVERAL = ("accuracy", "f1_macro", "matthews_corrcoef", "brier_score")
QUANTITY = ("root_mean_squared_error", "r2", "mean_absolute_error", "median_absolute_error")
LABELS = ("roc_auc", "f1_macro", "f1_micro", "accuracy")
FEW_ROWS = ("accuracy", "roc_auc", "balanced_accuracy")


@dataclass(frozen=True)
class Scenario:
    population: Simulated | Real
    rows: int
    model: tuple[Any, dict[str, Any]]
    metrics: tuple[Any, ...]
    options: dict[str, Any] = field(default_factory=dict)
    has_twin: bool = True
    """Whether the model has an equally good rival. Without one, it takes half as long."""
    n_fresh: int = 0
    """The number of fresh rows, if not the usual one."""

    def arguments(self) -> dict[str, Any]:
        """For `cvtrack.run`: the same estimator on each of the two views, and the choice between them."""
        estimator, space = self.model
        steps = getattr(estimator, "steps", [("fit", estimator)])
        space = {path if "__" in path else f"fit__{path}": values for path, values in space.items()}
        models = {
            name: (Pipeline([("view", FunctionTransformer(_view, kw_args={"side": side})), *steps]), space)
            for side, name in enumerate(["left", "right"][: 1 + self.has_twin])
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

EMPLOYED = Real("AER/Fertility", "work > 0", "morekids gender1 age afam hispanic other")
EARNINGS = Real("AER/CPSSW8", "log(earnings)", "gender age region education")
WEIGHTS = Real("openintro/yrbss", "weight * 1.0", "age gender height")
DEFAULTS = Real("ISLR/Default", "default", "student balance income")
LOANS = Real("modeldata/lending_club", "int_rate * 1.0", "funded_amnt term annual_inc revol_util inq_last_6mths")
SPENDING = Real("sampleSelection/RandHIE", "binexp > 0", "logc lpi fmde physlm disea xage female", groups="zper")
CALLS = Real("fpp2/calls", "x * 1.0", "", lags=(1, 2, 169))
FULL_SEARCH = {"sampler": "tpe"}

DEVELOPMENT = {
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
    "leave-one-out": Scenario(Simulated(EVEN, 1.3), 30, FIXED_SVM, FEW_ROWS, {"outer": "loo"}),
    "own scorers": Scenario(Simulated((0.7, 0.3)), 200, FIXED_LOGISTIC, ("roc_auc", *OF_CLASSES)),
    "own losses": Scenario(Simulated(()), 150, FIXED_RIDGE, ("r2", *OF_QUANTITIES)),
    "5,000 rows": Scenario(Simulated(EVEN), 5000, FIXED_LOGISTIC, BINARY),
    "labels": Scenario(Simulated(EVEN, target="several"), 200, (NEIGHBOURS[0], {}), LABELS),
    "one split": Scenario(Simulated(EVEN), 300, LOGISTIC, BINARY, {"outer": ShuffleSplit(1, test_size=0.3)}),
}

REPORTED = {
    "full search, SVM": Scenario(
        Simulated((0.6, 0.4)), 200, SEARCHED_SVM, (*BINARY[:3], "average_precision"), FULL_SEARCH, has_twin=False
    ),
    "full search, loan rates": Scenario(LOANS, 300, SEARCHED_DEPTH, QUANTITY, FULL_SEARCH, has_twin=False),
    "20,000 rows, employment": Scenario(EMPLOYED, 20_000, FIXED_LOGISTIC, BINARY, n_fresh=230_000),
    "6,000 rows": Scenario(Simulated(()), 6000, FIXED_RIDGE, ("mean_squared_error", *QUANTITY[1:])),
    "80 rows": Scenario(Simulated((0.6, 0.4), 1.4, features=12), 80, LOGISTIC, BINARY),
    "forest": Scenario(Simulated(EVEN, 1.1), 250, FOREST, (*BINARY[:3], "brier_score")),
    "three classes, tree": Scenario(Simulated((0.5, 0.3, 0.2), 1.8), 300, TREE, SEVERAL),
    "200 features, lasso": Scenario(Simulated((), features=200), 100, LASSO, QUANTITY),
    "tree, uneven weights": Scenario(Simulated((), weighted=True), 300, REGRESSION_TREE, QUANTITY),
    "ten folds": Scenario(Simulated(()), 150, LOCAL_MEAN, QUANTITY, {"outer": 10}),
    "three repeats": Scenario(Simulated(EVEN), 120, FIXED_LOGISTIC, BINARY, {"outer": {"repeats": 3}}),
    "a single split": Scenario(Simulated(()), 400, RIDGE, QUANTITY, {"outer": ShuffleSplit(1, test_size=0.25)}),
    "leave-one-out, 40 rows": Scenario(Simulated(EVEN, 1.2), 40, FIXED_LOGISTIC, FEW_ROWS, {"outer": "loo"}, False),
    "LeaveOneOut()": Scenario(Simulated(EVEN, 0.8, 30), 30, FIXED_SVM, FEW_ROWS, {"outer": LeaveOneOut()}, False),
    "average precision, 20 sites": Scenario(
        Simulated((0.8, 0.2), 1.3, group_size=25), 500, FIXED_LOGISTIC, RARE[1:], {"outer": "loo"}, False
    ),
    "average precision, defaults": Scenario(DEFAULTS, 900, LOGISTIC, ("average_precision", "roc_auc", "log_loss")),
    "8 groups": Scenario(Simulated((), group_size=15), 120, FIXED_RIDGE, QUANTITY, {"outer": "loo"}),
    "own scorers, crash deaths": Scenario(
        DEATHS, 1000, (LogisticRegression(class_weight="balanced"), {}), ("roc_auc", *OF_CLASSES)
    ),
    "own losses, earnings": Scenario(EARNINGS, 250, FIXED_RIDGE, ("r2", *OF_QUANTITIES)),
    "survival": Scenario(
        Simulated(target="survival", features=4),
        200,
        COX,
        ("concordance_index", "integrated_brier_score"),
        {},
        False,
        3000,
    ),
    "multilabel": Scenario(
        Simulated(EVEN, 1.5, target="several"), 300, (DecisionTreeClassifier(max_depth=3), {}), LABELS
    ),
    "multi-output": Scenario(Simulated(target="several"), 200, FIXED_RIDGE, QUANTITY[:3]),
    "body weight": Scenario(WEIGHTS, 150, RIDGE, QUANTITY),
    "medical spending, by person": Scenario(SPENDING, 500, LOGISTIC, BINARY),
    "series of classes": Scenario(Simulated(EVEN, memory=0.6), 600, FIXED_LOGISTIC, BINARY),
    "series, window": Scenario(
        Simulated((), memory=0.5), 450, FIXED_RIDGE, QUANTITY, {"outer": {"folds": 8, "window": 100}}
    ),
    "calls to a bank": Scenario(CALLS, 3000, FIXED_RIDGE, QUANTITY, n_fresh=1000),
    "power demand (drifts)": Scenario(DEMAND, 1000, RIDGE, QUANTITY, {"inner": 2}),
}

SCENARIOS = DEVELOPMENT | REPORTED
