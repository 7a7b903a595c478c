"""The pluggy hooks. Each returns named factories, among which the config picks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pluggy

from fluxwatch.lane import Classifier, Extractor
from fluxwatch.mqtt import BrokerSettings
from fluxwatch.settings import Settings
from fluxwatch.sink import Sink
from fluxwatch.source import Source

hookimpl = pluggy.HookimplMarker("fluxwatch")
_hookspec = pluggy.HookspecMarker("fluxwatch")

DEFAULT_MAX_MOTORS = 1000

PluginT = TypeVar("PluginT", covariant=True)


@dataclass(frozen=True, slots=True)
class Context:
    """What every plugin may know about the agent that runs it."""

    agent: str = "agent"
    broker: BrokerSettings | None = None
    max_motors: int = DEFAULT_MAX_MOTORS
    """The agent refuses further ones itself. A source can bound its own memory by this."""


@dataclass(frozen=True, slots=True)
class Factory(Generic[PluginT]):
    """Makes a plugin from its validated table. Import heavy libraries inside `create`."""

    name: str
    summary: str
    settings: type[Settings]
    create: Callable[[Any, Context], PluginT]


class Hooks:
    @_hookspec
    def fluxwatch_sources(self) -> Iterable[Factory[Source]] | None:
        """Offer ways to get samples."""

    @_hookspec
    def fluxwatch_extractors(self) -> Iterable[Factory[Extractor]] | None:
        """Offer ways to turn samples into features."""

    @_hookspec
    def fluxwatch_classifiers(self) -> Iterable[Factory[Classifier]] | None:
        """Offer ways to score faults from features."""

    @_hookspec
    def fluxwatch_sinks(self) -> Iterable[Factory[Sink]] | None:
        """Offer places to send alerts and status."""
