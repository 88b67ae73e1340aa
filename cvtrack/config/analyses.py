"""The analyses that an evaluation runs on request."""

from typing import Any

from pydantic import Field, ValidationInfo, field_validator

from cvtrack.common.validation import Strict

_USUAL = {"permutation_test": 99, "learning_curve": 5, "importance": 5}


class Analyses(Strict):
    """Each takes a count, or true for the usual one. 0 and false leave it out."""

    permutation_test: int = Field(0, ge=0, le=10_000)
    """How often the whole evaluation is repeated on permuted labels. True means 99."""
    learning_curve: int = Field(0, ge=0, le=100)
    """The number of evenly spaced training sizes, the full one included. True means 5."""
    importance: int = Field(0, ge=0, le=1_000)
    """How often each column is shuffled in each outer fold. True means 5."""

    @field_validator("*", mode="before", json_schema_input_type=int | bool)
    @classmethod
    def _switch(cls, given: Any, info: ValidationInfo) -> Any:
        return {"true": _USUAL[str(info.field_name)], "false": 0}.get(str(given).lower(), given)

    @field_validator("learning_curve")
    @classmethod
    def _two_points(cls, given: int) -> int:
        if given == 1:
            raise ValueError("a curve needs at least 2 sizes")
        return given
