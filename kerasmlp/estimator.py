"""kerasmlp as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from kerasmlp.config.sweep import read_experiment
from kerasmlp.data.readers.formats import is_table
from kerasmlp.errors import InputError

_KEYS = {
    "hidden": "model.hidden",
    "activation": "model.activation",
    "dropout": "model.dropout",
    "normalization": "model.normalization",
    "loss": "loss.name",
    "optimizer": "optimizer.name",
    "learning_rate": "optimizer.learning_rate",
    "weight_decay": "optimizer.weight_decay",
    "batch_size": "train.batch_size",
    "epochs": "train.epochs",
    "folds": "data.folds",
}


class MLPClassifier(ClassifierMixin, BaseEstimator):
    """With no arguments, the blend that `kerasmlp train` gives a table. It writes no files.

    Each argument stands for a config key, and None leaves that at its default. Any that describes
    the model, the loss or the optimizer gives a single network. `config` is a file, a bundled name
    or a dict, and `overrides` sets any other key, such as `{"data.group": "patient"}`.

    `X` is an array, or a DataFrame that may hold text, dates and gaps.
    """

    def __init__(
        self,
        hidden: Any = None,
        *,
        activation: Any = None,
        dropout: float | None = None,
        normalization: str | None = None,
        loss: Any = None,
        class_weight: Any = None,
        optimizer: Any = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        batch_size: int | None = None,
        epochs: int | None = None,
        folds: int | None = None,
        random_state: Any = 0,
        config: Any = None,
        overrides: dict[str, Any] | None = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.dropout = dropout
        self.normalization = normalization
        self.loss = loss
        self.class_weight = class_weight
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        self.folds = folds
        self.random_state = random_state
        self.config = config
        self.overrides = overrides

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from kerasmlp.experiment.in_memory import train_in_memory

        if y is None:
            raise InputError("MLPClassifier requires y to be passed, but the target y is None.")
        table = self._table(X, reset=True)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        check_consistent_length(table, y)
        self.classes_, labels = np.unique(y, return_inverse=True)

        weights = None
        if sample_weight is not None:
            weights = _checked_weights(sample_weight, len(labels))
            # A row of no weight must not shape the scaling or the validation either.
            kept = np.flatnonzero(weights)
            table = table.take(kept) if hasattr(table, "take") else table[kept]
            labels, weights = labels[kept], weights[kept] / weights[kept].mean()
        if len(np.unique(labels)) < 2:
            raise InputError("y has only one class. A classifier needs two or more.")
        settings = self._settings()
        if not is_table(X):
            # An array's columns are all meant, so none is left out as a row number.
            kinds = dict.fromkeys(table.column_names, "number")
            settings["data.columns"] = kinds | settings.get("data.columns", {})
        if self.class_weight is not None:
            settings["loss.class_weight"] = self._class_weight(labels)
        self.classifier_ = train_in_memory(self.config, settings, (table, labels), weights)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classes_[self.classifier_.predict(self._table(X))]

    @available_if(lambda self: self._gives_probabilities())
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        found = self.classifier_.predict_proba(self._table(X)).astype(np.float64)
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self.classifier_.classes] = found / found.sum(axis=1, keepdims=True)
        return probabilities

    @available_if(lambda self: not self._gives_probabilities())
    def decision_function(self, X: Any) -> np.ndarray:
        """The scores, for a loss such as hinge that gives no probabilities."""
        check_is_fitted(self)
        found = self.classifier_.scores(self._table(X))
        scores = np.full((len(found), len(self.classes_)), -np.inf)
        scores[:, self.classifier_.classes] = found
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def _gives_probabilities(self) -> bool:
        if hasattr(self, "classifier_"):
            return self.classifier_.link is not None
        try:
            requests = read_experiment(self.config, self._settings()).requests
        except InputError:
            return True  # `fit` will say what is wrong
        config = requests[0].config
        return bool(len(requests) > 1 or config.data.folds or config.link)

    def _settings(self) -> dict[str, Any]:
        given = {key: getattr(self, name) for name, key in _KEYS.items()}
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        settings = {key: value for key, value in given.items() if value is not None}
        return {"seed": int(seed) % 2**31, **settings, **(self.overrides or {})}

    def _class_weight(self, labels: np.ndarray) -> Any:
        """Training knows each class by its place in `classes_`."""
        if not isinstance(self.class_weight, dict):
            return self.class_weight
        classes = self.classes_.tolist()
        if unknown := [name for name in self.class_weight if name not in classes]:
            raise InputError(f"class_weight names {unknown[0]!r}, which is none of {classes}.")
        return {
            place: self.class_weight.get(classes[place], 1) for place in np.unique(labels).tolist()
        }

    def _table(self, X: Any, reset: bool = False) -> Any:
        """A DataFrame as it is, and an array as a table of numbers, in which NaN is a gap."""
        if reset:
            self._fitted_on_frame = is_table(X)
        if not self._fitted_on_frame:
            return _as_table(validate_data(self, X, reset=reset, **_NUMBERS))
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self._column_names = [str(name) for name in getattr(X, "column_names", X.columns)]
        if is_table(X):
            return X
        cells = check_array(X, dtype=None, ensure_all_finite=False, accept_sparse=False)
        return {name: cells[:, place].tolist() for place, name in enumerate(self._column_names)}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classifier_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


_NUMBERS: dict[str, Any] = {
    "accept_sparse": "csc",
    "ensure_all_finite": "allow-nan",
    "dtype": np.float64,
}


def _as_table(x: Any) -> pa.Table:
    if hasattr(x, "toarray"):
        x = x.toarray()
    return pa.table({f"input {place}": column for place, column in enumerate(x.T)})


def _checked_weights(sample_weight: Any, rows: int) -> np.ndarray:
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise InputError(
            f"sample_weight has the shape {weights.shape}. Give one for each of {rows} rows."
        )
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must be zero or more, and not all weights can be zero.")
    return weights
