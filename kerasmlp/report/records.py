"""A comparison for other programs: ranking.csv, results.csv and ranking.tex."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kerasmlp import store
from kerasmlp.analysis.metrics import METRICS
from kerasmlp.analysis.ranking import REPLICATE_KEYS
from kerasmlp.progress import printable
from kerasmlp.report.document import Table
from kerasmlp.report.study import Study, mean_score, studies
from kerasmlp.store import StoredRun

RANKING_COLUMNS = (
    "setting", "verdict", "metric", "score", "gap", "gap_low", "gap_high", "p_value", "runs",
    "test_score", "constant_guess", "rates_to_add", "data",
)  # fmt: skip
_RESULT_FIELDS = (
    "status",
    *(f"{split}_{measure}" for split in store.SPLITS for measure in ("accuracy", "loss")),
    "train_balanced_accuracy",
    *(f"{split}_{metric}" for metric in METRICS[1:] for split in ("val", "test")),
    "epochs", "train_seconds", "stack_size", "data_hash",
)  # fmt: skip
_LATEX = str.maketrans(
    {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # At the start of a row, these two would be read as options of the line break before it.
    | {"[": "{[}", "*": "{*}"}
)


def ranking_rows(runs: Sequence[StoredRun]) -> list[dict[str, Any]]:
    """What ranking.csv holds: a row per compared setting, best first, with its swept values."""
    return _ranking_rows(studies(runs))


def _ranking_rows(found: Sequence[Study]) -> list[dict[str, Any]]:
    keys, rows = _swept_keys(found), []
    for study in found:
        guess = study.guess("val")[study.metric]
        for verdict in study.verdicts:
            setting, name = verdict.setting, study.names[verdict.setting]
            gap: tuple[float | None, ...] = (None, None, None)
            if verdict.gap:
                gap = (verdict.gap.value, *verdict.interval)
            elif verdict.word == "highest":
                gap = (0.0, 0.0, 0.0)
            cells = [
                *(str(name), verdict.word, study.metric, study.ranking.mean(setting), *gap),
                *(verdict.p_value, len(setting.finished)),
                *(mean_score(setting, "test", study.metric), guess),
                *(" ".join(f"{rate:g}" for rate in verdict.rates_to_add), study.data),
            ]
            row = dict(zip(RANKING_COLUMNS, cells, strict=True))
            rows.append(row | {key: name.values.get(key) for key in keys})
    return rows


def _swept_keys(found: Sequence[Study]) -> list[str]:
    names = (name for study in found for name in study.names.values())
    return list(dict.fromkeys(key for name in names for key in name.values))


def ranking_csv(found: Sequence[Study]) -> str:
    rows = [map(_csv_value, row.values()) for row in _ranking_rows(found)]
    return store.to_csv([[*RANKING_COLUMNS, *_swept_keys(found)], *rows])


def results_csv(found: Sequence[Study], folder: Path) -> str:
    """A row per run, with its path from `folder`."""
    swept = [key for study in found for run in study.runs for key in run.result.settings]
    keys = dict.fromkeys([*swept, *_swept_keys(found)])
    columns = [key for key in keys if key not in (*_RESULT_FIELDS, *REPLICATE_KEYS)]
    rows = [
        [
            os.path.relpath(run.folder, folder),
            *(_csv_value((run.result.settings | name.values).get(key)) for key in columns),
            *(run.config.seed, run.config.data.fold, run.config.data.test_seed),
            *(getattr(run.result, field) for field in _RESULT_FIELDS),
        ]
        for study in found
        for setting, name in study.names.items()
        for run in (*setting.runs.values(), *setting.repeats)
    ]
    return store.to_csv([["run", *columns, *REPLICATE_KEYS, *_RESULT_FIELDS], *rows])


def _csv_value(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, list | dict | bool) else value


def latex(table: Table) -> str:
    """A tabular that needs no package, under its caption as a comment."""

    def text(cell: str) -> str:
        return " ".join(printable(cell).split())

    def line(cells: Sequence[str]) -> str:
        return " & ".join(text(cell).translate(_LATEX) for cell in cells) + r" \\"

    columns = "l" * table.names + "r" * (len(table.header) - table.names)
    lines = [
        *(f"% {text(table.caption)}", rf"\begin{{tabular}}{{{columns}}}", r"\hline"),
        *(line(table.header), r"\hline", *map(line, table.rows), r"\hline", r"\end{tabular}"),
    ]
    return "\n".join(lines) + "\n"
