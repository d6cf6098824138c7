"""`write_report`: rebuild a folder's report, or compare any runs."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from kerasmlp import store
from kerasmlp.errors import InputError
from kerasmlp.report.comparison import write_comparison
from kerasmlp.report.document import REPORT
from kerasmlp.report.single import write_run_report
from kerasmlp.store.folders import PLAN, new_folder


class Report(NamedTuple):
    path: Path
    conclusion: str


def write_report(
    *folders: str | os.PathLike[str], out: str | os.PathLike[str] | None = None
) -> Report:
    """A single run's or sweep's report is rebuilt in place; any other goes to a new folder."""
    if not folders:
        raise InputError("Give at least one run folder.")
    stored = list(
        {run.folder.resolve(): run for f in folders for run in store.find_runs(f)}.values()
    )
    first = Path(folders[0])
    is_own = len(folders) == 1 and any((first / name).exists() for name in (store.RESULT, PLAN))
    place = (
        nullcontext(first)
        if is_own and not out
        else new_folder(Path(out) if out else None, "report")
    )
    with place as folder:
        if len(stored) == 1 and stored[0].folder == first:
            lead = write_run_report(stored[0], folder)
        else:
            title = first.resolve().name if len(folders) == 1 else f"{len(stored)} runs compared"
            lead = write_comparison(stored, folder, title)
    return Report(folder / REPORT, lead)
