"""The recipe that a table gets where the user has chosen no model."""

import numpy as np

from kerasmlp.config.files import bundled_config
from kerasmlp.config.sweep import Wish, read_experiment
from kerasmlp.experiment.materials import Materials

_ASKS_FOR_ONE_NETWORK = ("model.", "optimizer.", "loss.", "data.augment")


def with_table_recipe(wish: Wish, materials: Materials) -> Wish:
    """`table.yaml` with the user's data and training settings, or else `wish` as it is."""
    request, *others = wish.requests
    data = request.config.data
    keys = request.given.keys() - {"loss.class_weight"}
    if others or request.swept or any(key.startswith(_ASKS_FOR_ONE_NETWORK) for key in keys):
        return wish
    if wish.grid and wish.grid.ensemble is False:
        return wish
    if data.fold or not (data.validation or data.folds):
        return wish
    source = materials.sources.read(data)
    if isinstance(source.inputs, np.ndarray) and (source.inputs.ndim > 2 or source.has_pixels):
        return wish
    return read_experiment(bundled_config("table"), request.given)._replace(name=wish.name)
