"""A single run that has become a sweep moves into runs/, like any other member."""

from pathlib import Path

from kerasmlp import store
from kerasmlp.experiment.plan import Plan
from kerasmlp.inference.portable import ONNX_LOSS
from kerasmlp.inference.seen_rows import SEEN_ROWS
from kerasmlp.report.document import FILES, REPORT
from kerasmlp.store.folders import PLAN

# Anything else in the folder is the user's, and stays where it is.
_RUN_FILES = (
    store.CONFIG, store.HISTORY, store.MODEL, store.ONNX_MODEL, ONNX_LOSS, store.RECIPE,
    store.DETAILS, store.HELD_OUT, store.MISTAKES, store.EVENTS, SEEN_ROWS, REPORT, FILES,
    "report.md", "curves.png", "mistakes.png", store.RESULT,
)  # fmt: skip


def move_single_run(folder: Path, plan: Plan) -> None:
    """The stored plan says that it is moving, so after a kill the next resume moves the rest."""
    if not plan.is_moving:
        return
    target = folder / plan.runs[0].folder
    target.mkdir(parents=True, exist_ok=True)
    for name in _RUN_FILES:
        if (folder / name).exists():
            (folder / name).replace(target / name)
    plan.is_moving = False
    store.write_json(folder / PLAN, plan)
