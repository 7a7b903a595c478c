"""Finds the installed plugins and makes the ones that the config names."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any, Literal, TypeAlias, get_args

import pluggy

from fluxwatch.errors import InputError, unknown_name
from fluxwatch.hooks import Context, Factory, Hooks
from fluxwatch.settings import parse_settings

Kind: TypeAlias = Literal["source", "extractor", "classifier", "sink"]
PluginTable: TypeAlias = Mapping[str, Any]
"""A config table: `type` names the plugin, and the other keys are its settings."""


@dataclass(frozen=True, slots=True)
class Offer:
    kind: Kind
    factory: Factory[Any]
    origin: str


@dataclass(slots=True)
class Registry:
    offers: list[Offer] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """Why a plugin did not load, by its origin."""

    @classmethod
    def installed(cls) -> "Registry":
        """Load the entry-point group `fluxwatch`. A broken plugin costs only itself."""
        registry = cls()
        for entry in entry_points(group="fluxwatch"):
            owner = f"{entry.dist.name} {entry.dist.version}" if entry.dist else "unknown package"
            origin = f"{entry.value} ({owner})"
            try:
                registry.add(entry.load(), origin)
            except Exception as error:
                registry.failures[origin] = f"{type(error).__name__}: {error}"
        return registry

    def add(self, plugin: object, origin: str) -> None:
        """Collect the factories of a module or object that implements hooks."""
        # A manager of its own keeps one plugin's exception from skipping the others' hooks.
        manager = pluggy.PluginManager("fluxwatch")
        manager.add_hookspecs(Hooks)
        manager.register(plugin)
        manager.check_pending()
        offers = [
            Offer(kind, factory, origin)
            for kind in get_args(Kind)
            for factories in getattr(manager.hook, f"fluxwatch_{kind}s")()
            for factory in factories
        ]
        if not all(isinstance(offer.factory, Factory) for offer in offers):
            raise TypeError("a hook returned something other than Factory objects")
        self.offers += offers

    def find(self, kind: Kind, name: str) -> Factory[Any]:
        offers = [offer for offer in self.offers if offer.kind == kind]
        matches = [offer for offer in offers if offer.factory.name == name]
        if len(matches) > 1:
            owners = " and ".join(offer.origin for offer in matches)
            raise InputError(f"the {kind} {name!r} is offered by {owners}; uninstall one")
        if not matches:
            problem = unknown_name(kind, name, (offer.factory.name for offer in offers))
            broken = "".join(f"\n{at} failed to load: {why}" for at, why in self.failures.items())
            raise InputError(problem + broken)
        return matches[0].factory

    def create(self, kind: Kind, table: PluginTable, context: Context) -> Any:
        """Validate `table` and make the plugin that it names."""
        settings = dict(table)
        name = settings.pop("type", None)
        if not isinstance(name, str):
            raise InputError(f'a {kind} needs type = "NAME"; `agent plugins` lists the names')
        factory = self.find(kind, name)
        return factory.create(parse_settings(settings, factory.settings, f"{kind} {name}"), context)
