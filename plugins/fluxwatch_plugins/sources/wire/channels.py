"""Finds a motor's channels among the names that a drive sends."""

from collections.abc import Sequence

from fluxwatch.api import Column, ColumnMap, InputError, Layout

MAX_FIELDS = 256
_REMEMBERED_ANSWERS = 16


class Resolver:
    """`motor_columns` for every message: it remembers its latest answers, refusals included."""

    def __init__(self, columns: ColumnMap) -> None:
        self._columns = columns
        self._answers: dict[int, dict[str, Column] | str] = {}

    def resolve(self, names: tuple[str, ...]) -> dict[str, Column]:
        key = hash(names)  # the names themselves may be large
        if key not in self._answers:
            if len(self._answers) >= _REMEMBERED_ANSWERS:
                self._answers.clear()
            try:
                self._answers[key] = motor_columns(self._columns, names)
            except InputError as error:
                self._answers[key] = str(error)
        answer = self._answers[key]
        if isinstance(answer, str):
            raise InputError(answer)
        return answer


def motor_columns(columns: ColumnMap, names: Sequence[str]) -> dict[str, Column]:
    """Raises `InputError` unless `names` give a current, a voltage and a speed."""
    if len(names) > MAX_FIELDS:
        raise InputError(f"{len(names)} fields are over the limit of {MAX_FIELDS}; send fewer")
    found = columns.resolve(names, partial=True)
    mapped = {channel for channel, (name, _) in columns.entries.items() if name}
    try:
        # Drives often send the temperature only now and then.
        if absent := mapped - found.keys() - {"temperature"}:
            columns.resolve(names, channels=absent)
        Layout.of(found)
    except InputError as error:
        shown = ", ".join(ascii(name[:30]) for name in names[:16]) + " ..." * (len(names) > 16)
        raise InputError(
            f"{ascii(str(error)[:300])[1:-1]}. The drive sends {shown}; "
            "name its fields with --map CHANNEL=FIELD"
        ) from None
    return found
