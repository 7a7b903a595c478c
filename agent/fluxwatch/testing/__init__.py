"""Checks that a plugin keeps its contract. They suit any test runner; see docs/plugins.md."""

from collections.abc import Mapping
from typing import Any

from fluxwatch.hooks import Context
from fluxwatch.registry import Kind, Registry
from fluxwatch.testing.classifiers import check_classifier
from fluxwatch.testing.extractors import check_extractor
from fluxwatch.testing.rules import ContractError
from fluxwatch.testing.sinks import check_sink
from fluxwatch.testing.sources import check_source

__all__ = [
    "ContractError",
    "check_classifier",
    "check_extractor",
    "check_sink",
    "check_source",
    "make_plugin",
]


def make_plugin(kind: Kind, table: Mapping[str, Any], context: Context | None = None) -> Any:
    """Make an installed plugin from its config table, as the agent does."""
    return Registry.installed().create(kind, table, context or Context())
