"""What tasks with several targets share. Each target is a task of its own, one of the `parts`."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cvtrack.common.text import count_of
from cvtrack.data.tasks.task import Response, Task, Variety

if TYPE_CHECKING:
    from cvtrack.data.dataset import Dataset


class SeveralTargets(Task):
    """Targets and responses are encoded with a column for each part."""

    min_distinct_values = 1

    @classmethod
    def accepts(cls, y: Any) -> bool:
        return y.ndim == 2

    def is_one_of(self, names: Collection[str]) -> bool:
        return self.name in names  # what suits its family is meant for one target

    def columns(self, response: Response) -> list[str]:
        return [part.target_name for part in self.parts]

    def encode(self, values: Any) -> np.ndarray:
        table = values if isinstance(values, pd.DataFrame) else pd.DataFrame(np.asarray(values))
        if table.shape[1] != len(self.parts):
            raise ValueError(
                f"It gave {count_of(table.shape[1], 'column')} for {len(self.parts)} targets."
            )
        return np.column_stack(
            [part.encode(table.iloc[:, position]) for position, part in enumerate(self.parts)]
        )

    def decode(self, codes: np.ndarray) -> Any:
        columns = zip(self.parts, codes.T, strict=True)
        return pd.DataFrame({part.target_name: part.decode(column) for part, column in columns})

    def test_problem(
        self, data: "Dataset", rows: np.ndarray, loop: str, metric: str, variety: Variety
    ) -> str | None:
        for part, codes in zip(self.parts, data.codes[rows].T, strict=True):
            if not part.has_variety(codes, variety):
                return (
                    f"{metric} is undefined on its {len(rows):,} test rows, which have one value "
                    f"of {part.target_name!r}. Use fewer {loop} folds, or tune on "
                    f"{self.row_metric}."
                )
        return None

    def has_variety(self, codes: np.ndarray, variety: Variety) -> bool:
        columns = zip(self.parts, codes.T, strict=True)
        return all(part.has_variety(column, variety) for part, column in columns)

    def could_be_relabelled(self, codes: np.ndarray, seen: np.ndarray) -> bool:
        # A wrapper such as MultiOutputClassifier fits one target at a time.
        columns = zip(self.parts, codes.T, strict=True)
        return any(part.could_be_relabelled(column, seen) for part, column in columns)
