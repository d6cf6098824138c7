"""Every setting of one run, with its type, default and meaning."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, model_validator

from kerasmlp.config.data_section import Data
from kerasmlp.config.values import (
    Amount,
    Count,
    Fraction,
    Positive,
    Section,
    Whole,
    as_list,
    spelled_freely,
)

MAX_LAYERS = 200
MAX_EPOCHS = 1_000_000

ActivationName = Literal[
    "relu", "sigmoid", "tanh", "gelu", "softmax", "linear",
    "elu", "selu", "silu", "softplus", "leaky_relu",
]  # fmt: skip
LossName = Literal["cross_entropy", "euclidean", "hinge"]

# Settings that mean something under one choice only: setting -> (the key that chooses, choice).
PARAMETERS = {
    "loss.label_smoothing": ("loss.name", "cross_entropy"),
    "loss.scale": ("loss.name", "euclidean"),
    "loss.margin": ("loss.name", "hinge"),
    "model.std": ("model.init", "normal"),
    "optimizer.momentum": ("optimizer.name", "sgd"),
    "optimizer.nesterov": ("optimizer.name", "sgd"),
}
PATH_KEYS = ("data.source", "data.test", "data.archives")


InitName = Literal["he", "glorot", "normal", "torch"]
OptimizerName = Literal["sgd", "adam", "adamw"]
MetricName = Literal["accuracy", "balanced_accuracy", "auc", "f1", "log_loss"]
ScheduleName = Literal["constant", "cosine", "one_cycle"]

Activation = Annotated[ActivationName, spelled_freely(ActivationName, swish="silu")]


class Model(Section):
    hidden: Annotated[tuple[Count, ...], BeforeValidator(as_list), Field(max_length=MAX_LAYERS)] = (
        100,
    )
    """Units in each hidden layer. `[]` is softmax regression."""
    activation: Activation = "relu"
    """Follows each hidden layer. `gelu` is the tanh form."""
    output_activation: Activation = "linear"
    """Follows the output layer; the loss sees its result."""
    init: Annotated[InitName, spelled_freely(InitName, xavier="glorot")] = "he"
    """How the first weights are drawn."""
    std: Positive = 0.01
    """Standard deviation of the weights."""
    random_biases: bool = False
    """Draw the biases like the weights instead of starting at zero. `torch` always does."""
    dropout: Fraction = 0
    """Share of each hidden layer's outputs that is dropped in training."""
    normalization: Literal["batch", "layer"] | None = None
    """`batch` or `layer`: Keras's normalisation, between each hidden layer and its activation."""


class Loss(Section):
    name: Annotated[LossName, spelled_freely(LossName)] = "cross_entropy"
    """What training minimises."""
    label_smoothing: Fraction = 0
    """Share of the target that is spread over all classes."""
    scale: Positive = 0.5
    """Factor on the summed squared error."""
    margin: Amount = 0.5
    """Lead that the true class must have over each other."""
    class_weight: Literal["balanced"] | None = None
    """`balanced` gives every class the same total weight in training."""


class Optimizer(Section):
    name: Annotated[OptimizerName, spelled_freely(OptimizerName)] = "sgd"
    """The update rule."""
    learning_rate: Annotated[Positive, Field(le=1e30)] = 0.1
    """The peak rate."""
    momentum: Fraction = 0
    """Share of the velocity that each step keeps."""
    nesterov: bool = False
    """Step along the gradient plus the new velocity's share."""
    weight_decay: Amount = 0
    """Added to the gradient as `weight_decay * w`; `adamw` shrinks the weights directly."""
    schedule: Annotated[ScheduleName, spelled_freely(ScheduleName)] = "constant"
    """`cosine` falls to zero. `one_cycle` rises for an eighth of the run, then falls linearly."""


class Train(Section):
    batch_size: Count = 100
    """Rows per step. A value above the row count means full batches."""
    epochs: Annotated[Count, Field(le=MAX_EPOCHS)] = 20
    """Passes over the training rows."""
    early_stopping: Count | None = None
    """Stop after this many epochs without a lower validation loss, and keep the best weights."""
    metric: Annotated[MetricName, spelled_freely(MetricName, rocauc="auc")] | None = None
    """What ranks settings: `accuracy`, `balanced_accuracy`, `auc`, `f1` or `log_loss`. Unset: one
    that suits the class shares."""
    log_every: Count = 300
    """Steps between progress and TensorBoard points."""
    eval_every: Count = 1
    """Epochs between evaluations. The last epoch is always evaluated."""


class Config(Section):
    """The settings of one run."""

    seed: Whole = 0
    """Draws the validation rows, first weights, batch order, dropout and augmentation."""
    data: Data = Field(default_factory=Data)
    model: Model = Field(default_factory=Model)
    loss: Loss = Field(default_factory=Loss)
    optimizer: Optimizer = Field(default_factory=Optimizer)
    train: Train = Field(default_factory=Train)

    @model_validator(mode="after")
    def _early_stopping_has_rows(self) -> "Config":
        if self.train.early_stopping and not self.data.validation:
            raise ValueError(
                "train.early_stopping needs validation rows; set data.validation, such as 0.1"
            )
        return self

    @property
    def link(self) -> str | None:
        """What turns the scores into probabilities: `softmax`, `identity`, or nothing can."""
        loss, output = self.loss.name, self.model.output_activation
        if loss == "cross_entropy" and output not in ("softmax", "sigmoid", "tanh"):
            return "softmax"
        return "identity" if (loss, output) == ("euclidean", "softmax") else None

    def value(self, key: str) -> Any:
        """The setting at a dotted key, as plain data. None where this run has no use for it."""
        found: Any = self.resolved()
        for part in key.split(".", 2):
            found = found.get(part) if found else None
        return found

    def resolved(self) -> dict[str, Any]:
        """Every setting that this run uses, as plain data."""
        tree = self.model_dump(mode="json")
        for key, (chooser, choice) in PARAMETERS.items():
            section, name = key.split(".")
            if tree[section][chooser.split(".")[1]] != choice:
                del tree[section][name]
        return tree


def fields(section: type[Section] = Config, prefix: str = "") -> dict[str, Any]:
    """The pydantic field of every dotted key, sections included."""
    found = {}
    for name, field in section.model_fields.items():
        found[prefix + name] = field
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type) and issubclass(inner, Section):
                found |= fields(inner, f"{prefix}{name}.")
    return found
