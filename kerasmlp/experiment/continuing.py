"""Data for a run that starts from an earlier one: read by its recipe, and split without a leak."""

import copy
from collections.abc import Hashable

import numpy as np

from kerasmlp import store
from kerasmlp.config.schema import Config
from kerasmlp.data.continued import ContinuedDataset
from kerasmlp.data.dataset import Dataset
from kerasmlp.data.datasets import Datasets
from kerasmlp.data.fitting import encode, fit_recipe
from kerasmlp.data.recipe import Recipe
from kerasmlp.data.source import Source
from kerasmlp.data.sources import Sources
from kerasmlp.data.spelling import CATEGORY_KINDS
from kerasmlp.data.units import find_units
from kerasmlp.errors import InputError
from kerasmlp.experiment.inheritance import START, find_earlier_run
from kerasmlp.experiment.unseen_rows import rows_as_before, rows_that_shaped, split_unseen
from kerasmlp.inference.seen_rows import labelled_fingerprints


class ContinuingDatasets(Datasets):
    """The usual datasets, and those of runs with model.start_from."""

    def __init__(self, sources: Sources) -> None:
        super().__init__(sources)
        self.sources = sources
        self._earlier_runs: dict[str, store.StoredRun] = {}
        self._continued: dict[Hashable, ContinuedDataset] = {}
        self._arrays: dict[Hashable, np.ndarray] = {}

    def earlier_run(self, name: str) -> store.StoredRun:
        if name not in self._earlier_runs:
            self._earlier_runs[name] = find_earlier_run(name)
        return self._earlier_runs[name]

    def get(self, config: Config) -> Dataset:
        if not config.model.start_from:
            return super().get(config)
        key = (config.model.start_from, config.seed, config.data.model_dump_json())
        if key not in self._continued:
            self._continued[key] = self._continue(self.earlier_run(config.model.start_from), config)
        dataset = self._continued[key]
        if config.train.early_stopping and "val" not in dataset.rows:
            raise InputError("train.early_stopping needs validation rows, and there are none.")
        return dataset

    def _continue(self, earlier: store.StoredRun, config: Config) -> ContinuedDataset:
        read = self.sources.read(config.data)
        recipe = _fitting_recipe(earlier, read, config)
        source = _with_classes(read, recipe)
        # The members of a stack must share one array.
        if (key := (earlier.folder, id(read))) not in self._arrays:
            self._arrays[key] = encode(source, recipe)
        encoded, units = self._arrays[key], find_units(read, config.data).numbers
        is_same_data = read.hash == earlier.result.data_hash
        seen = rows_that_shaped(earlier, self.sources)
        if is_same_data:
            rows, note = rows_as_before(earlier, read, config)
        else:
            prints = labelled_fingerprints(encoded, source.labels)
            rows, note = split_unseen(earlier, seen, prints, units, source, config)
        with store.reading(earlier.folder / store.MODEL) as path:
            model_file = path.read_bytes()
        seen = np.zeros(0, np.uint64) if seen is None else seen
        notes = [*source.notes, note]
        return ContinuedDataset(source, rows, recipe, notes, encoded, units, model_file, seen)


def _fitting_recipe(earlier: store.StoredRun, source: Source, config: Config) -> Recipe:
    """The earlier run's recipe. Raises where it cannot read this source."""
    recipe, scale = earlier.recipe, earlier.config.data.scale
    takes = f"The weights of {START} take"
    if recipe.columns:
        _check_columns(recipe, source)
    elif not isinstance(source.inputs, np.ndarray):
        raise InputError(f"{takes} arrays of shape {recipe.shape}, and {source.name} is a table.")
    else:
        own, _ = fit_recipe(source, np.arange(len(source.labels)), config.data)
        is_flat = 1 in (len(own.shape), len(recipe.shape))
        if own.width != recipe.width or (own.shape != recipe.shape and not is_flat):
            raise InputError(
                f"{takes} rows of shape {recipe.shape}, and {source.name} has {own.shape}. "
                "For pictures in class folders, set data.image_size."
            )
        if own.pixel_columns and recipe.pixel_columns not in ([], own.pixel_columns):
            raise InputError(
                f"{takes} other pixel columns, or another order, than {source.name}'s."
            )
        if source.has_pixels and recipe.value_range and recipe.value_range[1] <= 1:
            raise InputError(f"{takes} values up to 1, and {source.name} has pixels up to 255.")
        if own.takes_pixels and recipe.takes_pixels:
            # Whether photos are to be made to look like MNIST follows the latest training.
            recipe = recipe.model_copy(update={"kind": own.kind})
    if config.data.scale != scale:
        raise InputError(
            f"{takes} inputs under data.scale: {scale}, and here it would be {config.data.scale}. "
            "Remove data.scale, and give data in the range of the earlier data."
        )
    return recipe


def _check_columns(recipe: Recipe, source: Source) -> None:
    found = {} if isinstance(source.inputs, np.ndarray) else {c.name: c.kind for c in source.inputs}
    for column in recipe.columns:
        if column.name not in found:
            raise InputError(
                f"The weights of {START} need the column '{column.name}', which {source.name} "
                "lacks or data.drop names."
            )
        if (found[column.name] in CATEGORY_KINDS) != (column.kind in CATEGORY_KINDS):
            raise InputError(
                f"The weights of {START} take '{column.name}' as a {column.kind}, and it was read "
                f"as a {found[column.name]}. Set data.columns.{column.name}: {column.kind}."
            )


def _with_classes(source: Source, recipe: Recipe) -> Source:
    """The source with the earlier run's classes, in their order. It may lack some."""
    from kerasmlp.inference.labelled_inputs import class_indices

    places = class_indices(source.classes, recipe.classes, f"{START}: {source.name}", False)
    renumbered = copy.copy(source)  # a copy keeps the hashes, which are those of the file
    renumbered.labels, renumbered.classes = places.astype(np.int32)[source.labels], recipe.classes
    return renumbered
