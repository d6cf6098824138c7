"""The settings that a run takes from the one that it starts from."""

from dataclasses import replace
from pathlib import Path

from kerasmlp import store
from kerasmlp.analysis.ranking import best_run
from kerasmlp.config.parts import is_own
from kerasmlp.config.schema import PARAMETERS
from kerasmlp.config.settings import Settings, flatten, overridden, validate
from kerasmlp.config.sweep import Request
from kerasmlp.errors import InputError

START = "model.start_from"
# The weights mean the same under any value of these.
_FREE = ("dropout", "output_activation", "init", "std", "random_biases", "start_from")
_ALSO_FOR_NEW_DATA = ("data.label", "data.group", "data.time", "data.scale", "train.batch_size")


def find_earlier_run(name: str) -> store.StoredRun:
    """The run in a folder, or a sweep's best."""
    folder = Path(name)
    if folder.name == store.MODEL:
        folder = folder.parent
    try:
        runs = store.find_runs(folder)
    except InputError as error:
        raise InputError(f"{START}: {error}") from None
    run = best_run(runs)
    if run is None:
        problem = f"is {runs[0].result.status}" if len(runs) == 1 else "has no best run"
        raise InputError(f"{START}: {folder} {problem}. Give the folder of a finished run.")
    if shares := run.result.blend:
        member = run.folder / max(shares, key=lambda name: shares[name])
        raise InputError(
            f"{START}: {folder} is a blend of networks, which cannot train on as one. "
            f"Start from a member, such as its largest, {member}"
        )
    return run


def inherited(request: Request, earlier: store.StoredRun) -> Request:
    """The request, with the earlier run's settings in place of the defaults."""
    _check_network(request, earlier)
    given = overridden(_kept_settings(request, earlier), request.given)
    given[START] = str(earlier.folder)
    config = validate(given)
    for key, name in config.parts().items():
        if is_own(name) and key not in request.given:
            raise InputError(
                f"{START}: {earlier.folder} was trained with your own code, which is never "
                f"imported unasked. Name it again, as `{key}: {name}`."
            )
    return replace(request, given=given, config=config)


def _check_network(request: Request, earlier: store.StoredRun) -> None:
    for key in request.given:
        if not key.startswith("model.") or key.removeprefix("model.") in _FREE:
            continue
        now, then = request.config.value(key), earlier.config.value(key)
        # Own code may have moved. Whether it fits shows when the weights are loaded.
        if now != then and not (is_own(now) and is_own(then)):
            raise InputError(
                f"{key} is {now}, and the weights of {START} were trained with {then}. "
                f"Remove {key}."
            )


def _kept_settings(request: Request, earlier: store.StoredRun) -> Settings:
    given, then = request.given, earlier.config
    old = flatten(then.resolved())
    kept = ["model.", *_ALSO_FOR_NEW_DATA]
    for section in ("loss", "optimizer"):
        if not _chooses_another(f"{section}.name", request, old):
            kept.append(f"{section}.")
    if given.get("data.source", then.data.source) == then.data.source:
        kept += ["data.", "train.epochs"]
        reading = {}
    else:
        recipe = earlier.recipe
        reading = {f"data.columns.{column.name}": column.kind for column in recipe.columns}
        if recipe.columns:
            old["data.label"] = recipe.label
    settings = {key: value for key, value in old.items() if key.startswith(tuple(kept))}
    return settings | reading | {"data.folds": settings.get("data.folds") or 0}


def _chooses_another(chooser: str, request: Request, old: Settings) -> bool:
    """By its name, or by a setting that belongs to one, as a momentum does to sgd."""
    if chooser in request.given:
        return bool(request.config.value(chooser) != old[chooser])
    needed = {PARAMETERS[key] for key in PARAMETERS.keys() & request.given.keys()}
    return any(key == chooser and choice != old[chooser] for key, choice in needed)
