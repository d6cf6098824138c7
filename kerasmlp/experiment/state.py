"""What an experiment's folder says of its progress."""

from pathlib import Path

from kerasmlp import store
from kerasmlp.errors import InputError
from kerasmlp.experiment.plan import Plan
from kerasmlp.store.folders import PLAN
from kerasmlp.store.migrate import format_1_config
from kerasmlp.system import partial_name


def check_resumable(folder: Path) -> None:
    if not (folder / PLAN).is_file():
        sweep = folder.absolute().parent.parent
        hint = "Give the folder that `kerasmlp train` printed."
        if (sweep / PLAN).is_file():
            hint = f"It belongs to a sweep: resume {sweep}."
        raise InputError(f"{folder} has no {PLAN}, so there is nothing to resume. {hint}")


def read_plan(folder: Path) -> Plan:
    check_resumable(folder)
    content = store.read_versioned(folder / PLAN)
    with store.reading(folder / PLAN):
        plan = Plan.model_validate(content)
        for run in (*plan.runs, *plan.templates):
            if Path(run.folder).is_absolute() or ".." in Path(run.folder).parts:
                raise ValueError(run.folder)
            if plan.format_version == 1:
                run.config = format_1_config(run.config, folder / run.folder)
    return plan


def has_ended(run_folder: Path) -> bool:
    if not (run_folder / store.RESULT).exists():
        return False
    return store.StoredRun(run_folder).result.status in ("finished", "diverged")


def checkpoint_path(folder: Path, stack: int) -> Path:
    return folder / f"checkpoint-{stack}.npz"


def remove_checkpoint(folder: Path, stack: int) -> None:
    path = checkpoint_path(folder, stack)
    path.unlink(missing_ok=True)
    partial_name(path).unlink(missing_ok=True)
