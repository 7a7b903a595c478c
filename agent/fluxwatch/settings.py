"""Typed, validated tables of the config file."""

import re
from typing import Any, TypeVar

import msgspec
import msgspec.inspect

from fluxwatch.errors import InputError, unknown_name


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Base of every config table. Raise ValueError in `__post_init__` to refuse a combination."""


SettingsT = TypeVar("SettingsT", bound=Settings)


def parse_settings(table: object, kind: type[SettingsT], place: str) -> SettingsT:
    """Validate `table`; errors start with `place` and name the key nearest to a misspelt one."""
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        path = path.strip(".`")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
            problem = unknown_name("key", unknown[1], _keys_at(kind, path))
        raise InputError(": ".join(part for part in (place, path, problem) if part)) from None


def _keys_at(kind: type[Settings], path: str) -> list[str]:
    fields = _fields(msgspec.inspect.type_info(kind))
    for name in filter(None, re.sub(r"\[.*?\]", "", path).split(".")):
        fields = _fields(fields.get(name))
    return list(fields)


def _fields(node: Any) -> dict[str, Any]:
    """The fields of the table that a type holds, through lists, maps and unions."""
    if isinstance(node, msgspec.inspect.StructType):
        return {field.encode_name: field.type for field in node.fields}
    inner = [getattr(node, name) for name in ("item_type", "value_type") if hasattr(node, name)]
    members = [*inner, *getattr(node, "types", ())]
    return {name: kind for member in members for name, kind in _fields(member).items()}
