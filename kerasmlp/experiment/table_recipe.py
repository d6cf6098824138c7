"""The recipe that a table gets where the user has chosen no model."""

from collections.abc import Mapping
from typing import Any

from kerasmlp.config.sweep import Wish
from kerasmlp.experiment.materials import Materials


def with_table_recipe(wish: Wish, changes: Mapping[str, Any], materials: Materials) -> Wish:
    return wish
