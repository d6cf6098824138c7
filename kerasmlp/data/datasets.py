"""From a source and a config to a Dataset. Datasets share all that their splits allow."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

from kerasmlp.config.data_section import Data
from kerasmlp.config.schema import Config
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.fitting import check_classes, encode, fit_recipe, with_scaling
from kerasmlp.data.recipe import Recipe
from kerasmlp.data.source import Source
from kerasmlp.data.sources import Sources
from kerasmlp.data.splits import split_off_test, split_off_validation
from kerasmlp.data.units import find_units
from kerasmlp.errors import InputError

# Past this, the oldest splits are forgotten, and drawn again if they are asked for.
_KEPT_BYTES = 2**28
_VALIDATION_KEYS = {"validation", "validation_from", "folds", "fold"}
_SPLIT_KEYS = _VALIDATION_KEYS | {"test_seed", "scale", "augment"}

T = TypeVar("T")


class Datasets:
    """The datasets of an experiment, for any number of threads. Treat them as read-only."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._lock = threading.Lock()
        self._makers: dict[int, _Maker] = {}
        self._kept: dict[Hashable, tuple[Dataset, int]] = {}
        self._kept_bytes = 0

    def get(self, config: Config) -> Dataset:
        key = (config.seed, config.data.model_dump_json(), bool(config.train.early_stopping))
        with self._lock:
            if key not in self._kept:
                source = self._sources.read(config.data)
                maker = self._makers.setdefault(id(source), _Maker(source))
                self._keep(key, maker.dataset(config))
            return self._kept[key][0]

    def _keep(self, key: Hashable, dataset: Dataset) -> None:
        size = dataset.units.nbytes + 100 * dataset.recipe.width
        is_shared = any(other.encoded is dataset.encoded for other, _ in self._kept.values())
        if self._kept and dataset.recipe.columns and not is_shared:
            size += dataset.encoded.nbytes
        while self._kept and self._kept_bytes + size > _KEPT_BYTES:
            self._kept_bytes -= self._kept.pop(next(iter(self._kept)))[1]
        self._kept[key] = dataset, size
        self._kept_bytes += size


def prepare(source: Source, config: Config) -> Dataset:
    """One dataset on its own."""
    return _Maker(source).dataset(config)


def restored(
    source: Source,
    rows: dict[str, np.ndarray],
    recipe: Recipe | None = None,
    data: Data | None = None,
) -> Dataset:
    """The dataset with these rows. Without a stored recipe, one is fitted as `data` says."""
    notes = list(source.notes)
    if recipe is None:
        data = data or Data(scale="unit" if source.has_pixels else "standard")
        recipe, column_notes = fit_recipe(source, rows["train"], data)
        notes += column_notes
        encoded = encode(source, recipe)
        recipe = with_scaling(recipe, encoded, rows["train"], data.scale)
    else:
        encoded = encode(source, recipe)
    units = np.arange(len(source.labels), dtype=np.int32)
    return Dataset(source, rows, recipe, notes, encoded, units)


class _Maker:
    """Makes the datasets of one source, and remembers the steps that they have in common."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._steps: dict[Hashable, Any] = {}
        self._encoded: WeakValueDictionary[Hashable, np.ndarray] = WeakValueDictionary()

    def _once(self, step: str, data: Data, ignored: set[str], make: Callable[[], T]) -> T:
        key = (step, data.model_dump_json(exclude=ignored))
        if key not in self._steps:
            self._steps[key] = make()
        return self._steps[key]

    def dataset(self, config: Config) -> Dataset:
        data, labels, times = config.data, self.source.labels, self.source.times
        units, unit_notes, source = self._once(
            "units", data, _SPLIT_KEYS, lambda: find_units(self.source, data)
        )
        rest, test = self._once(
            "test",
            data,
            _SPLIT_KEYS - {"test_seed"},
            lambda: split_off_test(labels, source.own_test_rows, data, units, times),
        )
        train, val = split_off_validation(rest, labels, config, units, times)
        if config.train.early_stopping and not len(val):
            raise InputError("train.early_stopping needs validation rows, and there are none.")
        class_notes = check_classes(source, rest if data.folds else train)
        if data.folds:
            # One set of columns for all folds and seeds, so that their models can be blended.
            recipe, column_notes = self._once(
                "recipe", data, _VALIDATION_KEYS, lambda: fit_recipe(source, rest, data)
            )
        else:
            recipe, column_notes = fit_recipe(source, train, data)
        encoded = self._encode(recipe)
        recipe = with_scaling(recipe, encoded, train, data.scale)
        splits = {"train": train, "val": val, "test": test}
        rows = {name: own for name, own in splits.items() if len(own)}
        split_notes = _split_notes(source, data, units, rest, rows)
        notes = [*source.notes, *column_notes, *unit_notes, *split_notes, *class_notes]
        return Dataset(self.source, rows, recipe, notes, encoded, units)

    def _encode(self, recipe: Recipe) -> np.ndarray:
        # These take effect only when encoded cells are expanded into inputs.
        later = {"fill": 0.0, "flags_empty": False, "periods": ()}
        key = tuple(column.model_copy(update=later) for column in recipe.columns)
        encoded = self._encoded.get(key)
        if encoded is None:
            encoded = self._encoded[key] = encode(self.source, recipe)
        return encoded


def _split_notes(
    source: Source, data: Data, units: np.ndarray, rest: np.ndarray, rows: dict[str, np.ndarray]
) -> list[str]:
    """What became of test rows that are not new, and of rows that no side could take."""
    notes = []
    own = len(units) - source.own_test_rows
    test = rows.get("test", rest[:0])
    seen = 0 if isinstance(data.test, float) else np.count_nonzero(units[own:] < own)
    if seen:
        if seen == source.own_test_rows:
            outcome = "So the test rows are held out from the training data instead."
        elif len(test) < source.own_test_rows:
            outcome = "Only the others are scored."
        else:
            outcome = "They flatter the test score. Remove them for a score on new rows."
        notes.append(
            f"{seen:,} of the {source.own_test_rows:,} test rows given are copies of training "
            f"rows. {outcome}"
        )
    used = len(rest) if data.folds else len(rows["train"]) + len(rows.get("val", ()))
    if unused := own - used - np.count_nonzero(test < own):
        notes.append(
            f"{unused:,} late rows are not used: their group, or a copy, began before the rows "
            "that data.time holds out."
        )
    return notes
