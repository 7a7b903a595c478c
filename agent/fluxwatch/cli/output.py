"""JSON and CSV on standard output."""

import csv
import sys
from collections.abc import Iterable
from typing import Any

from fluxwatch.names import printable


def print_json(value: object) -> None:
    """Indented on a terminal, and one line for a program."""
    import msgspec

    text = msgspec.json.encode(value).decode()
    print(msgspec.json.format(text) if sys.stdout.isatty() else text)


def print_csv(columns: tuple[str, ...], rows: Iterable[dict[str, Any]]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    writer.writerows([_cell(row[column]) for column in columns] for row in rows)


def _cell(value: object) -> object:
    """Text that a spreadsheet will not take for a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
