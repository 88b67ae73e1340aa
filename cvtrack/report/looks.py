"""A look at sealed rows, and what to say of all of them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Look:
    time: str
    user: str
    run_id: str
    metric: str
    score: float | None


def looks_sentence(looks: list[Look]) -> str:
    if not looks:
        return "The sealed rows have not been looked at."
    if len(looks) == 1:
        return "The sealed rows have been looked at once."
    models = len({look.run_id for look in looks})
    worn = " Choosing between models by these scores makes the winner's too good." * (models > 1)
    return (
        f"The sealed rows have been looked at {len(looks):,} times, for {models:,} "
        f"model{'s' * (models > 1)}.{worn}"
    )
