"""Every setting of one run, with its type, default and meaning."""

from operator import attrgetter
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from kerasmlp.config.data_section import Data
from kerasmlp.config.parts import (
    ACTIVATIONS,
    ELEMENTWISE_OPTIMIZERS,
    LOSSES,
    OPTIMIZERS,
    PART_KEYS,
    compares_probabilities,
    is_own,
    part,
)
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

# Settings that mean something under one choice only: setting -> (the key that chooses, choice).
PARAMETERS = {
    "loss.label_smoothing": ("loss.name", "cross_entropy"),
    "loss.scale": ("loss.name", "euclidean"),
    "loss.margin": ("loss.name", "hinge"),
    "model.waves": ("model.embedding", "periodic"),
    "model.frequency": ("model.embedding", "periodic"),
    "model.std": ("model.init", "normal"),
    "optimizer.momentum": ("optimizer.name", "sgd"),
    "optimizer.nesterov": ("optimizer.name", "sgd"),
}
PATH_KEYS = ("data.source", "data.test", "data.archives", "model.start_from")


InitName = Literal["he", "glorot", "normal", "torch", "prior"]
MetricName = Literal["accuracy", "balanced_accuracy", "auc", "f1", "log_loss"]
ScheduleName = Literal["constant", "cosine", "one_cycle"]

Activation = Annotated[str, *part(ACTIVATIONS, swish="silu", hardswish="hard_silu")]
Arguments = dict[str, JsonValue]


class Model(Section):
    hidden: Annotated[tuple[Count, ...], BeforeValidator(as_list), Field(max_length=MAX_LAYERS)] = (
        100,
    )
    """Units in each hidden layer. `[]` is softmax regression."""
    activation: Activation = "relu"
    """Follows each hidden layer: any Keras name, or your own. `gelu` is the tanh form."""
    activation_args: Arguments = {}
    """Keyword arguments of `activation`, such as `negative_slope: 0.1`."""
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
    embedding: Literal["ranks", "periodic"] | None = None
    """Tables: `ranks` adds each number's rank, and a learned weight for every input. `periodic`
    also adds learned cosine waves of each number."""
    waves: Annotated[Count, Field(le=64)] | None = None
    """Waves per number. Unset: 8, and fewer where the table has very many numbers or rows."""
    frequency: Positive = 0.1
    """Spread of the waves' first frequencies, in cycles per unit of the scaled number."""
    factory: Annotated[str, *part()] | None = None
    """Your function from `(input_shape, classes)` to any Keras model, in place of the MLP."""
    start_from: Annotated[str, Field(min_length=1)] | None = None
    """A finished run whose weights this one starts from, with its network, inputs and classes."""


def _classes_as_text(weights: Any) -> Any:
    return {str(name): w for name, w in weights.items()} if isinstance(weights, dict) else weights


class Loss(Section):
    name: Annotated[str, *part(LOSSES, mse="mean_squared_error", mae="mean_absolute_error")] = (
        "cross_entropy"
    )
    """`cross_entropy`, `euclidean`, `hinge`, any Keras name, or your own."""
    args: Arguments = {}
    """Keyword arguments of the loss, such as `gamma: 2`."""
    label_smoothing: Fraction = 0
    """Share of the target that is spread over all classes."""
    scale: Positive = 0.5
    """Factor on the summed squared error."""
    margin: Amount = 0.5
    """Lead that the true class must have over each other."""
    class_weight: Annotated[
        Literal["balanced"] | dict[str, Amount] | None, BeforeValidator(_classes_as_text)
    ] = None
    """`balanced` gives every class the same total weight in training. Or a weight per class, such
    as `{"no": 1, "yes": 3}`."""


class Optimizer(Section):
    name: Annotated[str, *part(OPTIMIZERS)] = "sgd"
    """`sgd`, `adam`, `adamw`, `muon_adamw`, any other Keras name, or your own."""
    args: Arguments = {}
    """Keyword arguments of the optimizer, such as `clipnorm: 1`."""
    learning_rate: Annotated[Positive, Field(le=1e30)] = 0.1
    """The peak rate. `auto` searches for each setting's own."""
    momentum: Fraction = 0
    """Share of the velocity that each step keeps."""
    nesterov: bool = False
    """Step along the gradient plus the new velocity's share."""
    weight_decay: Amount = 0
    """Added to the gradient as `weight_decay * w`; `adamw` and `muon_adamw` shrink the weights
    directly."""
    schedule: Annotated[ScheduleName, spelled_freely(ScheduleName)] = "constant"
    """`cosine` falls to zero. `one_cycle` rises for an eighth of the run, then falls linearly."""

    @property
    def is_elementwise(self) -> bool:
        """Whether one optimizer can update a whole stack without mixing its members."""
        mixing = {"clipnorm", "global_clipnorm", "use_ema", "gradient_accumulation_steps"}
        return self.name in ELEMENTWISE_OPTIMIZERS and not self.args.keys() & mixing

    @model_validator(mode="after")
    def _arguments_are_not_settings(self) -> "Optimizer":
        own = (
            {"learning_rate", "weight_decay"} if self.name.endswith("adamw") else {"learning_rate"}
        )
        if "loss_scale_factor" in self.args:
            raise ValueError("training is in float32, so remove optimizer.args.loss_scale_factor")
        if twice := own & self.args.keys():
            raise ValueError(f"write optimizer.{min(twice)}, not optimizer.args.{min(twice)}")
        return self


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
    def _settings_fit_together(self) -> "Config":
        if self.model.factory and (
            self.model.normalization or self.model.activation_args or self.model.embedding
        ):
            raise ValueError("model.factory builds the whole network; remove the other model keys")
        if self.train.early_stopping and self.optimizer.args.get("use_ema"):
            raise ValueError("use_ema keeps the averaged weights, so remove train.early_stopping")
        if self.train.early_stopping and not (self.data.validation or self.data.folds):
            raise ValueError(
                "train.early_stopping needs validation rows; set data.validation, such as 0.1"
            )
        return self

    @property
    def draw_seed(self) -> int:
        """For weights, batch order and noise. Folds that shared them would share their luck too."""
        return (self.seed + 1_000_003 * (self.data.fold or 0)) % 2**31

    @property
    def link(self) -> str | None:
        """What turns the scores into probabilities: `softmax`, `identity`, or nothing can."""
        loss, output = self.loss.name, self.model.output_activation
        if output == "softmax":
            return "identity" if loss == "euclidean" or compares_probabilities(loss) else None
        is_bounded = output in ("sigmoid", "tanh")
        if (loss == "cross_entropy" or compares_probabilities(loss)) and not is_bounded:
            return "softmax"
        return None

    @property
    def needs_code(self) -> bool:
        """Whether Keras needs the user's code to score with this run's model or loss."""
        return any(is_own(name) for key, name in self.parts().items() if key != "optimizer.name")

    def parts(self) -> dict[str, str]:
        """The activations, the loss, the optimizer and any factory, by key."""
        found = {key: attrgetter(key)(self) for key in PART_KEYS}
        return {key: name for key, name in found.items() if name}

    def value(self, key: str) -> Any:
        """The setting at a dotted key, as plain data. None where this run has no use for it."""
        return lookup(self.resolved(), key)

    def resolved(self) -> dict[str, Any]:
        """Every setting that this run uses, as plain data."""
        tree = self.model_dump(mode="json")
        for key, (chooser, choice) in PARAMETERS.items():
            section, name = key.split(".")
            if tree[section][chooser.split(".")[1]] != choice:
                del tree[section][name]
        return tree


def lookup(tree: Any, key: str) -> Any:
    for name in key.split(".", 2):
        tree = tree.get(name) if tree else None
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
