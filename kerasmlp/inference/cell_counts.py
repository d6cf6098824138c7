"""The cells of a table that told the model nothing."""

from collections import Counter
from dataclasses import dataclass, field

from kerasmlp.inference.batch import Batch


@dataclass
class CellCounts:
    """Per column: the cells whose category training never saw, and the empty ones."""

    rows: int = 0
    unseen: Counter[str] = field(default_factory=Counter)
    empty: Counter[str] = field(default_factory=Counter)

    def add(self, batch: Batch) -> None:
        self.rows += len(batch.x)
        self.unseen += batch.unseen
        self.empty += batch.empty

    @property
    def unseen_notes(self) -> list[str]:
        return self._notes(self.unseen, "a category that training never saw")

    @property
    def empty_notes(self) -> list[str]:
        return self._notes(self.empty, "an empty cell")

    def _notes(self, counts: Counter[str], what: str) -> list[str]:
        return [
            f"Column '{column}' has {what} in {count:,} of {self.rows:,} rows."
            for column, count in counts.most_common()
        ]
