"""How a broken contract is reported."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from fluxwatch.diagnosis.baseline import encode_json
from fluxwatch.errors import InputError

StoredT = TypeVar("StoredT")


class ContractError(AssertionError):
    """A plugin did something that the agent does not allow for."""


def require(kept: object, rule: str) -> None:
    if not kept:
        raise ContractError(rule)


def require_refusal(action: Callable[[], object]) -> None:
    try:
        action()
    except InputError:
        return
    raise ContractError("it must raise InputError")


@contextmanager
def trial(name: str) -> Iterator[None]:
    """Say in which trial a rule was broken, or the plugin raised an exception."""
    try:
        yield
    except ContractError as error:
        raise ContractError(f"{name}: {error}").with_traceback(error.__traceback__) from (
            error.__cause__
        )
    except Exception as error:
        raise ContractError(f"{name}: it raised {type(error).__name__}: {error}") from error


def stored(value: Any, kind: type[StoredT], what: str) -> StoredT:
    """`value` as it comes back from the state directory, where NaN turns into None."""
    try:
        return msgspec.json.decode(encode_json(value), type=kind)
    except (AttributeError, TypeError, msgspec.MsgspecError) as error:
        raise ContractError(f"{what} must survive being stored as JSON ({error})") from None
