"""The `gfrf` extractor: fits the motor's equations and draws its GFRF against the baseline's.

docs/method.md explains the steps; `extractor.py` is the place to start reading.
"""

from fluxwatch.api import Context, Extractor, Factory, Settings, hookimpl

MAX_TEMPERATURE_C = 150.0


class GfrfSettings(Settings, frozen=True):
    max_temperature: float = MAX_TEMPERATURE_C
    """°C. A `temperature` signal above it is overheating, whatever the baseline."""


def _create(settings: GfrfSettings, _context: Context) -> Extractor:
    from fluxwatch_plugins.extractors.gfrf.extractor import GfrfExtractor

    return GfrfExtractor(settings.max_temperature)


@hookimpl
def fluxwatch_extractors() -> list[Factory[Extractor]]:
    summary = "the second-order GFRF from the fitted motor equations, and a fast lane for shorts"
    return [Factory("gfrf", summary, GfrfSettings, _create)]
