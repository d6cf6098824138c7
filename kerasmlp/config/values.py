"""The kinds of value that settings take."""

from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

MEMORY = "<memory>"


def spelled_freely(names: Any, **aliases: str) -> BeforeValidator:
    """Accept any letter case and punctuation, so that `ReLU` and `Cross-Entropy` work."""
    known = {name.replace("_", ""): name for name in get_args(names)} | aliases

    def canonical(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return known.get("".join(filter(str.isalnum, value.lower())), value)

    return BeforeValidator(canonical)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise PydanticCustomError("number", "Input should be a number")
    return value


def as_list(value: Any) -> Any:
    if value is None:
        return []
    return [value] if isinstance(value, int | str) else value


Whole = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0, lt=2**31)]
Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1, lt=2**31)]
Amount = Annotated[float, BeforeValidator(_not_boolean), Field(ge=0)]
Positive = Annotated[float, BeforeValidator(_not_boolean), Field(gt=0)]
Fraction = Annotated[float, BeforeValidator(_not_boolean), Field(ge=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        validate_default=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )
