"""A kerasmlp config as an experiment for the graph, or the reason why it is none."""

from collections.abc import Iterator, Mapping
from typing import Any

from kerasmlp.config.schema import Config, fields
from kerasmlp.config.settings import SECTIONS
from kerasmlp.config.sweep import ConfigLike, Wish, read_experiment
from kerasmlp.data.dataset import Dataset
from kerasmlp.errors import InputError, listed
from kerasmlp.experiment.first_plan import make_plan
from kerasmlp.experiment.materials import Materials

# The graph honours what is listed here. Any other key must stay at its default, so that a
# setting which kerasmlp gains later is refused until the graph has it too.
ANY_VALUE = {
    "seed",
    "data.source", "data.test", "data.test_seed", "data.validation", "data.validation_from",
    "data.group", "data.time", "data.label", "data.drop", "data.columns", "data.header",
    "data.sheet", "data.encoding", "data.decimal", "data.max_categories", "data.scale",
    "data.image_size", "data.archives",
    "model.hidden", "model.std", "model.random_biases", "model.dropout",
    "loss.label_smoothing", "loss.scale", "loss.margin", "loss.class_weight",
    "optimizer.learning_rate", "optimizer.momentum", "optimizer.nesterov", "optimizer.weight_decay",
    "train.batch_size", "train.epochs", "train.early_stopping", "train.metric", "train.log_every",
    "train.eval_every",
}  # fmt: skip
_ACTIVATIONS = (
    "relu", "sigmoid", "tanh", "gelu", "softmax", "linear", "elu", "selu", "silu", "softplus",
    "leaky_relu",
)  # fmt: skip
# The first choice stands in for a default that the graph does not have.
CHOICES: dict[str, tuple[Any, ...]] = {
    "data.folds": (0,),
    "model.activation": _ACTIVATIONS,
    "model.output_activation": _ACTIVATIONS,
    "model.init": ("he", "glorot", "normal", "torch"),
    "model.normalization": (None, "batch"),
    "loss.name": ("cross_entropy", "euclidean", "hinge"),
    "optimizer.name": ("adamw", "adam", "sgd"),
    "optimizer.schedule": ("constant", "cosine", "one_cycle"),
}


def read_one_run(
    config: ConfigLike, overrides: Mapping[str, Any] | None
) -> tuple[str, Config, Dataset]:
    wish = read_experiment(config, overrides)
    _refuse_sweeps(wish)
    request, materials = wish.requests[0], Materials()
    _refuse_settings(request.config)
    resolved = make_plan(wish, materials, workers=1).runs[0].config
    # What is left comes from defaults that follow the data, and not from the user.
    if stand_ins := dict(_beyond_the_graph(resolved)):
        request.given.update(stand_ins)
        resolved = make_plan(wish, materials, workers=1).runs[0].config
        _refuse_settings(resolved)
    return wish.name, resolved, materials.datasets.get(resolved)


def _refuse_sweeps(wish: Wish) -> None:
    if wish.is_search:
        raise InputError(
            "legacy_graph cannot honour optimizer.learning_rate: auto or sweep.trials: it trains "
            "one run. Give each setting one value."
        )
    asked = ["sweep.ensemble"] if wish.ensemble else []
    if len(wish.requests) > 1:
        asked += [f"sweep.{key}" for key in wish.requests[0].swept]
    if asked:
        raise InputError(
            f"legacy_graph cannot honour {listed(asked)}: it trains one run. Add --set sweep=null, "
            "and give each setting one value."
        )


def _refuse_settings(config: Config) -> None:
    for key, _ in _beyond_the_graph(config):
        choices = [choice for choice in CHOICES.get(key, ()) if choice]
        fix = f"Choose from: {listed(choices, most=20)}." if choices else "Leave it out."
        raise InputError(f"legacy_graph cannot honour {key}: {config.value(key)}. {fix}")


def _beyond_the_graph(config: Config) -> Iterator[tuple[str, Any]]:
    """Each key whose value the graph does not honour, with a value that it does."""
    for key, field in fields().items():
        if key not in SECTIONS and key not in ANY_VALUE:
            allowed = CHOICES.get(key, (field.get_default(call_default_factory=True),))
            if config.value(key) not in (None, *allowed):
                yield key, allowed[0]
