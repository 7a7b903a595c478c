"""Lets plain Python functions and dataclasses run inside the compiled kernel.

Nothing here imports numba: `kernel` does, when the first simulation starts.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np

T = TypeVar("T")
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

KERNEL_FUNCTIONS: list[Callable[..., Any]] = []
_NUMBERS = {float: np.float64, int: np.int64, bool: np.int64, complex: np.complex128}


def compiled(function: FunctionT) -> FunctionT:
    """Make `function` callable from the kernel. It stays callable from Python."""
    KERNEL_FUNCTIONS.append(function)
    return function


@cache
def layout(kind: type) -> np.dtype[np.void]:
    """A record type with the numeric attributes and properties of the class `kind`."""
    hints = get_type_hints(kind)
    for name, member in vars(kind).items():
        if isinstance(member, property):
            hints[name] = get_type_hints(member.fget)["return"]
    fields = [(name, _NUMBERS[hint]) for name, hint in hints.items() if hint in _NUMBERS]
    return np.dtype(fields)


def blank(kind: type[T]) -> T:
    """A mutable record of zeros that stands in for an instance of `kind`."""
    return cast(T, np.zeros(1, layout(cast(type, kind))).view(np.recarray)[0])


def pack(parameters: T) -> T:
    """A record that stands in for the dataclass instance `parameters`."""
    record: Any = blank(type(parameters))
    for name in record.dtype.names:
        record[name] = getattr(parameters, name)
    return cast(T, record)
