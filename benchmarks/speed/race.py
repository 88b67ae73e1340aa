"""Speed and scores against the hand-written recipes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import geometric_mean, mean, stdev

from benchmarks.speed.processes import header, recipe, row

TUNED_ON = ("logistic", "ridge", "svm", "wide", "forest", "boosting")
UNSEEN = ("text", "projection", "large")


def race(jobs: Sequence[str] = TUNED_ON) -> None:
    header("Job", "usual", "expert", "cached", "cvtrack", "Against the best recipe", "Against usual")
    ratios = []
    for job in jobs:
        seconds = {name: recipe(name, job).seconds for name in ("usual", "expert", "cached", "cvtrack")}
        best = min(seconds["expert"], seconds["cached"])
        ratios.append((best / seconds["cvtrack"], seconds["usual"] / seconds["cvtrack"]))
        row(job, *(f"{value:.1f} s" for value in seconds.values()), *(f"{ratio:.2f}x" for ratio in ratios[-1]))
    row("Geometric mean", *[""] * 4, *(f"{geometric_mean(item):.2f}x" for item in zip(*ratios, strict=True)))


def unseen(jobs: Sequence[str] = UNSEEN) -> None:
    race(jobs)


def workers(jobs: Sequence[str] = ("forest", "boosting")) -> None:
    header("Job", "One worker", "Two workers", "Ratio")
    for job in jobs:
        one, two = (recipe("cvtrack", job, n_jobs=count).seconds for count in (1, 2))
        row(job, f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}x")


def quality(jobs: Sequence[str] = TUNED_ON) -> None:
    """Nothing is timed here, so two seeds run at once."""
    header("Job", "Seeds", "usual", "cvtrack", "Difference", "Its standard error", "Allowed loss")
    with ThreadPoolExecutor(2) as pool:
        for job in jobs:
            seeds = range(20 if job == "wide" else 5)
            theirs, ours = (
                [pool.submit(recipe, name, job, seed) for seed in seeds] for name in ("usual_score", "cvtrack_score")
            )
            quality_row(job, *([float(run.result().output) for run in runs] for runs in (theirs, ours)))


def quality_row(job: str, theirs: Sequence[float], ours: Sequence[float]) -> None:
    gaps = [a - b for a, b in zip(ours, theirs, strict=True)]
    error = stdev(gaps) / len(gaps) ** 0.5
    allowed = max(2 * error, 0.002 * abs(mean(theirs)))
    row(
        job,
        len(gaps),
        f"{mean(theirs):.4f}",
        f"{mean(ours):.4f}",
        f"{mean(gaps):+.4f}",
        f"{error:.4f}",
        f"{allowed:.4f}",
    )
