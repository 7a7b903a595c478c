"""Reads columns of text cell by cell. Clean files never pay for importing Arrow's functions."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fluxwatch.errors import InputError
from fluxwatch.signals import FloatArray

_NUMBER = r"^[-+]?(\d+{mark}?\d*|{mark}\d+)([eE][-+]?\d+)?$"
_DATE_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[-+]\d\d:?\d\d)?$"
# More cells than this with digits, but no number, are a way of writing and not damage.
_MISWRITTEN_SHARE = 0.1


def trimmed(column: Any) -> Any:
    return pc.utf8_trim(column.combine_chunks(), ' \t"\xa0')


def filled(texts: Any) -> NDArray[np.bool_]:
    return np.asarray(pc.binary_length(texts).to_numpy() > 0)


def decimal_mark(columns: Iterable[Any]) -> str | None:
    """The one that more cells have, if any."""
    texts = pa.chunked_array(columns)
    points, commas = (_count(pc.match_substring(texts, mark)) for mark in ".,")
    return None if points == commas else "." if points > commas else ","


def numbers(texts: Any, name: str, mark: str) -> tuple[FloatArray, str | None]:
    """With NaN for what is no number, and an example of that for users."""
    texts = pc.replace_substring(texts, "\u2212", "-")
    valid = pc.match_substring_regex(texts, _NUMBER.format(mark=f"[{mark}]"))
    if not _count(valid) and _count(dated := pc.match_substring_regex(texts, _DATE_TIME)):
        return _seconds(pc.if_else(dated, texts, None), name), None
    unreadable = texts.filter(pc.and_(pc.invert(valid), pc.not_equal(texts, "")))
    miswritten = unreadable.filter(pc.match_substring_regex(unreadable, r"\d"))
    if len(miswritten) > max(2, _MISWRITTEN_SHARE * len(texts)):
        raise InputError(
            f"the column {name!r} holds {miswritten[0].as_py()[:40]!r}, which is not a plain "
            "number; export numbers such as -1234.5, with no thousands separator or unit"
        )
    example = f"{name!r} holds {unreadable[0].as_py()[:40]!r}" if len(unreadable) else None
    plain = pc.replace_substring(pc.if_else(valid, texts, None), ",", ".")
    return np.asarray(plain.cast(pa.float64()).to_numpy(zero_copy_only=False)), example


def _count(mask: Any) -> int:
    return int(pc.sum(mask).as_py() or 0)


def _seconds(texts: Any, name: str) -> FloatArray:
    """ISO 8601 dates and times as Unix time, taking those without a zone as UTC."""
    zoned = pc.replace_substring_regex(texts, r"([T ][\d:.]+)$", r"\1Z")
    try:
        nanoseconds = zoned.cast(pa.timestamp("ns", "UTC")).cast(pa.int64())
    except pa.ArrowInvalid as error:
        raise InputError(f"the column {name!r} holds an impossible date: {error}") from None
    return np.asarray(nanoseconds.to_numpy(zero_copy_only=False) / 1e9)
