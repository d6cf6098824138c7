"""Run folders with chosen accuracies, written without training."""

import numpy as np

from kerasmlp import store
from kerasmlp.analysis import metrics
from kerasmlp.config.files import to_yaml
from kerasmlp.config.settings import validate
from kerasmlp.data.held_out import HeldOut
from kerasmlp.data.recipe import Recipe

RATE = "optimizer.learning_rate"


def write_run(folder, settings, accuracy, *, rows=1000, rare=0.5, losses=None, luck=None, **result):
    """`accuracy` is one figure or one per class. Runs of equal `luck` err on the same rows."""
    folder.mkdir(parents=True)
    config = validate({key: value for key, value in settings.items() if key != "variant"})
    random = np.random.default_rng([*folder.name.encode()] if luck is None else luck)
    labels = (np.arange(rows) < rare * rows).astype(np.int32)
    is_right = random.permutation(rows) / rows < np.broadcast_to(accuracy, 2)[labels]
    predictions = np.where(is_right, labels, 1 - labels)
    scores = np.eye(2)[predictions] * random.uniform(0.5, 3, (rows, 1))
    numbers = np.arange(rows) + rows * (config.data.fold or 0)
    held_out = HeldOut(numbers, numbers, labels, scores)
    found = metrics.summary(labels, scores, config.link)
    losses = losses or [(0.6, 0.6), (0.5, 0.5), (0.4, 0.4)]
    result = {
        "status": "finished",
        "settings": settings,
        "rows": {"train": 4 * rows, "val": rows, "test": rows},
        "epochs": len(losses),
        "saved_epoch": len(losses),
        "train_accuracy": found["accuracy"],
        "labels_hash": config.data.source,
        **{f"{split}_{key}": value for key, value in found.items() for split in ("val", "test")},
    } | result
    history = [
        {"epoch": epoch, "loss": loss, "val_loss": val_loss}
        | dict.fromkeys(("accuracy", "val_accuracy"), found["accuracy"] - 0.1 / epoch)
        for epoch, (loss, val_loss) in enumerate(losses, 1)
    ]
    details = store.Details(
        split="test",
        confusion=metrics.confusion(labels, predictions, 2),
        mistakes=[],
        dead_units=[0],
        never_predicted=[],
        importance=result.pop("importance", {}),
    )
    (folder / store.CONFIG).write_text(to_yaml(config.resolved()))
    store.write_json(folder / store.RESULT, store.Result(**result))
    store.write_json(folder / store.DETAILS, details)
    store.write_json(folder / store.RECIPE, Recipe(kind="array", shape=[3], classes=["no", "yes"]))
    store.write_history(folder, history)
    store.write_held_out(folder, {"val": held_out, "test": held_out})
    return store.StoredRun(folder)


def write_folds(folder, settings, accuracy, folds=(1, 2, 3, 4, 5), **options):
    """One setting's runs, under runs/."""
    start = len(list(folder.glob("runs/*")))
    return [
        write_run(
            folder / "runs" / f"run-{start + index}",
            settings | {"data.folds": 5, "data.fold": fold},
            accuracy,
            **options,
        )
        for index, fold in enumerate(folds)
    ]
