"""A kerasmlp config as an experiment for the graph, or the reason why it is none."""

from collections.abc import Mapping
from typing import Any

from kerasmlp.config.schema import Config
from kerasmlp.config.sweep import ConfigLike, read_experiment
from kerasmlp.data.dataset import Dataset
from kerasmlp.errors import InputError
from kerasmlp.experiment.materials import Materials
from kerasmlp.experiment.planning import make_plan

# Their random draws could not be made equal to kerasmlp's.
_REFUSED = {"model.dropout": "0", "data.augment": "null"}


def read_one_run(
    config: ConfigLike, overrides: Mapping[str, Any] | None
) -> tuple[str, Config, Dataset]:
    wish = read_experiment(config, overrides)
    requests = wish.requests
    if len(requests) > 1:
        raise InputError(
            "legacy_graph cannot honour sweep: it trains one run. Add --set sweep=null, "
            f"or give one value for each of {', '.join(requests[0].swept)}."
        )
    for key, neutral in _REFUSED.items():
        if requests[0].config.value(key):
            raise InputError(f"legacy_graph cannot honour {key}. Add --set {key}={neutral}.")
    # Small data gets dropout by default, which the user has not asked the graph for.
    requests[0].given["model.dropout"] = 0
    materials = Materials()
    resolved = make_plan(wish, materials, workers=1).runs[0].config
    return wish.name, resolved, materials.datasets.get(resolved)
