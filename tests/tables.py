"""Tables for tests: fitted without training, and seen as the model would see them."""

from pathlib import Path

import numpy as np
import pytest

from kerasmlp import InputError
from kerasmlp.config.data_section import Data
from kerasmlp.data.fitting import fit_recipe
from kerasmlp.data.recipe import Recipe
from kerasmlp.inference.table_inputs import table_batches
from tests.helpers import as_csv, read, write


def saved(content, name="t.csv", **dialect):
    """A file of rows, text or bytes."""
    return write(Path(name), as_csv(content, **dialect) if isinstance(content, list) else content)


def with_label(cells, name="x"):
    return [[name, "label"], *([cell, "ab"[i % 2]] for i, cell in enumerate(cells))]


def fitted(item, **settings):
    """The recipe of all the rows, as a stored run gives it back."""
    source = read(item, **settings)
    recipe, _ = fit_recipe(source, np.arange(len(source.labels)), Data(**settings))
    return Recipe.model_validate_json(recipe.model_dump_json())


def as_format_1(recipe):
    columns = [column.model_copy(update={"spelling": None}) for column in recipe.columns]
    return recipe.model_copy(update={"columns": columns, "table": None, "label_type": None})


def model_inputs(item, recipe):
    return np.concatenate([batch.x for batch in table_batches(item, recipe, None)])


def cell_values(item, recipe):
    """One number per cell, as it was read."""
    encoded = np.concatenate([batch.encoded for batch in table_batches(item, recipe, None)])
    return encoded + np.array([column.origin for column in recipe.columns])


def refusal(function, *arguments, **settings):
    with pytest.raises(InputError) as error:
        function(*arguments, **settings)
    return str(error.value)
