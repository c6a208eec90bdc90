"""The base of every group of named values, and the kinds of number that they hold."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from agents.errors import invalid, unknown


def _whole(value: Any) -> Any:
    """People write a million as 1e6."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Count = Annotated[int, Field(ge=1, le=10**15), BeforeValidator(_whole)]
Natural = Annotated[int, Field(ge=0, lt=2**63)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]


def _plain(value: Any) -> Any:
    """NumPy values and tuples as JSON would hold them, so that strict checks accept them."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value


class Checked(BaseModel):
    """Named values that refuse an unknown key, a wrong type and a value out of range."""

    model_config = ConfigDict(
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @classmethod
    def check(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise invalid(error) from None

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        completed = {}
        for key, value in values.items():
            if key not in cls.model_fields:
                raise unknown("setting", str(key), cls.model_fields)
            default = cls.model_fields[key].default
            # A group that is given in part keeps the rest of this class's default for it.
            if isinstance(default, Checked) and isinstance(value, Mapping):
                value = {**dict(default), **value}
            completed[key] = _plain(value)
        return completed
