"""What `train` and `resume` return."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kerasmlp.analysis.ranking import best_run
from kerasmlp.errors import InputError
from kerasmlp.report.document import REPORT
from kerasmlp.store import Result, StoredRun, find_runs

_AGAINST_DARK_THEMES = "table, th, td, pre { color: #1c2330 } tr { background: #fff !important }"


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

    def results_frame(self) -> Any:
        """A pandas DataFrame with a row per run: its swept settings and its scores."""
        nested = {"format_version", "settings", "rows", "versions", "blend"}
        return _frame([_names(run) | run.result.model_dump(exclude=nested) for run in self.runs])

    def history_frame(self) -> Any:
        """A DataFrame with a row per run and epoch. A blend gives those of its members."""
        return _frame([_names(run) | epoch for run in self._trained() for epoch in run.history])

    def ranking_frame(self) -> Any:
        """A DataFrame with a row per compared setting, best first, as in ranking.csv."""
        from kerasmlp.report.records import ranking_rows

        return _frame(ranking_rows(self._trained()))

    def _trained(self) -> list[StoredRun]:
        if not self.is_sweep and self.runs[0].result.blend:
            return find_runs(self.folder / "runs")
        return self.runs

    def _repr_html_(self) -> str | None:
        """In a notebook: the report, with its styles kept from the rest of the page."""
        if not (self.folder / REPORT).exists():
            return None
        page = (self.folder / REPORT).read_text("utf-8")
        styles, body = re.findall(r"(?s)<style>(.*?)</style>.*?<body>(.*)</body>", page)[0]
        styles = styles.replace("body {", "& {") + _AGAINST_DARK_THEMES
        # The other two classes keep a `$` in a name from being set as mathematics.
        return (
            f"<style>.kerasmlp {{ {styles} }}</style>"
            f'<div class="kerasmlp tex2jax_ignore mathjax_ignore">{body}</div>'
        )


def _names(run: StoredRun) -> dict[str, Any]:
    # As tuples, lists such as model.hidden can be grouped by.
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in run.result.settings.items()}
    return {"run": run.folder.name, **settings}


def _frame(rows: list[dict[str, Any]]) -> Any:
    try:
        import pandas
    except ModuleNotFoundError:
        raise InputError("A DataFrame needs pandas. Run: pip install pandas") from None
    return pandas.DataFrame(rows)
