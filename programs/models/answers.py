"""Types for the fields of a model's answer, where Python's own are too forgiving."""

import re
from typing import Any

from pydantic import BeforeValidator


def _number(value: Any) -> Any:
    """Python counts `true` as 1, and a level of `true` is no level. A whole number in quotes is unambiguous."""
    if isinstance(value, bool):
        raise ValueError("not a number")
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,9}", value) else value


NotBoolean = BeforeValidator(_number)
