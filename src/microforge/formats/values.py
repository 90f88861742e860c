"""Values as people type them in YAML."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, FiniteFloat


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


WholeNumber = Annotated[int, BeforeValidator(refuse_boolean)]
Count = Annotated[int, Field(gt=0), BeforeValidator(refuse_boolean)]
Number = Annotated[FiniteFloat, BeforeValidator(refuse_boolean)]
