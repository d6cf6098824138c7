"""What `train` and `resume` return."""

import os
from dataclasses import dataclass
from pathlib import Path

from kerasmlp.analysis.ranking import best_run
from kerasmlp.errors import InputError
from kerasmlp.store import Result, StoredRun


@dataclass
class Experiment:
    """What `train` and `resume` return. It can stand wherever a folder's path can."""

    folder: Path
    runs: list[StoredRun]
    is_sweep: bool
    conclusion: str | None = None  # of a sweep's report

    def __fspath__(self) -> str:
        return os.fspath(self.folder)

    @property
    def best(self) -> StoredRun | None:
        """The only run, or a sweep's best by validation. None where none can be named."""
        return best_run(self.runs)

    @property
    def result(self) -> Result:
        """The scores of the only run, or of a sweep's best."""
        run = self.runs[0] if len(self.runs) == 1 else self.best
        if run is None:
            raise InputError("No run of this sweep ranks by validation. Choose one from `.runs`.")
        return run.result
