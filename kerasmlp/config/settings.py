"""Settings as flat dictionaries of dotted keys, and their check against the schema."""

import os
import re
import reprlib
from collections.abc import Mapping, MappingView
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kerasmlp.config.parts import PART_KEYS
from kerasmlp.config.schema import PATH_KEYS, Config, fields
from kerasmlp.config.values import MEMORY
from kerasmlp.errors import InputError, suggest

Settings = dict[str, Any]

KEYS = tuple(fields())
SECTIONS = {key.rpartition(".")[0] for key in KEYS if "." in key}
# Settings whose own keys are the user's to choose. Each entry can be set or swept by itself.
MAPPINGS = ("data.columns", "model.activation_args", "loss.args", "optimizer.args")


def known_key(written: object) -> str:
    """The schema's spelling of a dotted key."""
    text = str(written).strip()
    for mapping in MAPPINGS:
        if text.lower().startswith(f"{mapping}."):
            return mapping + text[len(mapping) :]
    key = text.lower().replace("-", "_")
    if key in KEYS:
        return key
    name = {"lr": "learning_rate"}.get(last := key.rpartition(".")[2], last)
    same_name = [known for known in KEYS if known.endswith("." + name)]
    hint = f"Did you mean '{same_name[0]}'?" if len(same_name) == 1 else suggest(key, KEYS)
    raise InputError(f"unknown key '{text}'. {hint}")


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> Settings:
    """Nested or dotted keys, as dotted keys. Each of MAPPINGS gives a key per entry."""
    flat: Settings = {}
    for written, value in tree.items():
        key = known_key(f"{prefix}{written}")
        if isinstance(value, Mapping) and (key in SECTIONS or key in MAPPINGS):
            found = flatten(value, key + ".")
        elif value is None and key != "data.augment" and (key in SECTIONS or key in MAPPINGS):
            found = {}
        else:
            found = {key: plain(value)}
        if twice := found.keys() & flat.keys():
            raise InputError(f"'{min(twice)}' is given twice. Keep one.")
        flat |= found
    return flat


def plain(value: Any) -> Any:
    """As YAML would give it: paths as text, arrays as lists, NumPy's numbers as Python's."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    is_array = getattr(value, "ndim", 0) > 0
    if is_array or isinstance(value, list | tuple | range | set | MappingView):
        return [plain(item) for item in value]
    if not hasattr(value, "tolist"):
        return value
    if isinstance(value.tolist(), float):
        # As it was meant: 0.1 from a float32, and 0.3 from np.arange(0, 0.5, 0.1).
        return float(f"{float(str(value)):.15g}")
    return value.tolist()


def overlaps(key: str, other: str) -> bool:
    return f"{key}.".startswith(f"{other}.") or f"{other}.".startswith(f"{key}.")


def without(settings: Settings, others: Mapping[str, Any]) -> Settings:
    return {
        key: value
        for key, value in settings.items()
        if not any(overlaps(key, other) for other in others)
    }


def overridden(settings: Settings, changes: Settings) -> Settings:
    return without(settings, changes) | changes


def is_named_source(source: str) -> bool:
    return source in ("mnist", "fashion_mnist", MEMORY) or source.startswith("tfds:")


def anchored(settings: Settings, folder: Path) -> Settings:
    """The settings with their paths made absolute, taking relative ones from `folder`."""
    result = dict(settings)
    for key in PART_KEYS:
        if type(settings.get(key)) is str:
            file, _, name = settings[key].rpartition(":")
            if file.endswith(".py"):
                result[key] = f"{os.path.abspath(folder / os.path.expanduser(file))}:{name}"  # noqa: PTH100, PTH111
    for key in PATH_KEYS:
        value = settings.get(key)
        if not isinstance(value, str) or not value or is_named_source(value):
            continue
        path = folder / os.path.expanduser(value)  # noqa: PTH111 (Path's raises on ~nobody)
        name = value.lower().replace("-", "_")
        if key == "data.source" and is_named_source(name) and not os.path.exists(path):  # noqa: PTH110
            result[key] = name
        else:
            result[key] = os.path.abspath(path)  # noqa: PTH100 (links stay as the user wrote them)
    return result


def validate(settings: Settings) -> Config:
    tree: dict[str, Any] = {}
    for key, value in settings.items():
        *parents, name = key.split(".", 2)
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
            if not isinstance(branch, dict):
                raise InputError(f"'{parent}' is given both as one value and as '{key}'. Keep one.")
        branch[name] = value
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from None


def _explain(problem: Any) -> str:
    if problem["type"] == "value_error":
        return f"{problem['ctx']['error']}."
    path = [str(part) for part in problem["loc"]]
    while len(path) > 1 and ".".join(path) not in KEYS and ".".join(path[:2]) not in MAPPINGS:
        path.pop()
    key, value = ".".join(path), problem["input"]
    start = f"{key} cannot be {'empty' if value is None else reprlib.repr(value)}."
    if isinstance(value, list) and problem["type"] != "too_long" and key not in SECTIONS:
        return f"{start} To try several values, list them under sweep.{key}."
    if isinstance(value, dict) and "low" in value:
        return f"{start} To search a range, put it under sweep.{key}, with sweep.trials."
    if problem["type"] == "part":
        return f"{start} {problem['msg']}"
    if key == "loss.class_weight":
        return f"{start} Give balanced, or weights of 0 or more, such as {{cat: 1, dog: 3}}."
    if problem["type"] == "literal_error":
        choices = re.findall(r"'(\w+)'", problem["ctx"]["expected"])
        return f"{start} {suggest(value, choices)}"
    if key in SECTIONS:
        inner = [known.removeprefix(f"{key}.") for known in KEYS if known.startswith(f"{key}.")]
        return f"{start} It is a section with the keys {', '.join(inner)}."
    if problem["type"] == "too_long":
        return f"{start} The limit is {problem['ctx']['max_length']} entries."
    return f"{start} {problem['msg'].replace('Input should', 'It should')}."
