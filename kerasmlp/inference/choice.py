"""Which of a folder's runs predicts.

Ranking a large sweep takes longer than predicting, so training notes its best run. The note counts
only while the runs are as they were then.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kerasmlp import store
from kerasmlp.errors import InputError
from kerasmlp.system import write_whole

BEST_RUN = "best_run.txt"


def note_best_run(folder: Path, best: store.StoredRun) -> None:
    write_whole(folder / BEST_RUN, f"{best.folder.name}\n{_digest(store.find_runs(folder))}\n")


def chosen_run(folder: Path) -> store.StoredRun:
    """The folder's run, or the best of its runs by validation."""
    runs = store.find_runs(folder)
    if len(runs) == 1:
        if not runs[0].finished:
            raise InputError(f"{folder} has no model, since its status is {runs[0].result.status}.")
        return runs[0]
    with suppress(OSError, ValueError, KeyError):
        name, digest = (folder / BEST_RUN).read_text("utf-8").splitlines()
        if digest == _digest(runs):
            return {run.folder.name: run for run in runs}[name]

    from kerasmlp.analysis.ranking import best_run

    if best := best_run(runs):
        return best
    raise InputError(
        f"{folder} has no best run: that takes finished runs with validation rows, on the same "
        f"data. Give one run's folder, such as {runs[0].folder}."
    )


def _digest(runs: Sequence[store.StoredRun]) -> str:
    digest = hashlib.sha256()
    for run in runs:
        for name in (store.RESULT, store.CONFIG):
            digest.update((run.folder / name).read_bytes())
    return digest.hexdigest()
