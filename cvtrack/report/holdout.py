"""The uses of a holdout, and what to say about them."""

from dataclasses import dataclass

from cvtrack.common.text import count_of


@dataclass(frozen=True)
class HoldoutAccess:
    """One scoring of a model on a holdout."""

    time: str
    """ISO 8601, in UTC."""
    user: str
    run_id: str
    metric: str
    score: float | None


def describe_accesses(accesses: list[HoldoutAccess]) -> str:
    if not accesses:
        return "The sealed rows have not been looked at."
    if len(accesses) == 1:
        return "The sealed rows have been looked at once."
    n_models = len({access.run_id for access in accesses})
    text = (
        f"The sealed rows have been looked at {len(accesses):,} times, for "
        f"{count_of(n_models, 'model')}."
    )
    if n_models > 1:
        text += " Choosing between models by these scores makes the winner's too good."
    return text
