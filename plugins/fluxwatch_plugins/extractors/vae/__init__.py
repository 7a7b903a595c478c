"""The `vae` extractor: the latent mean and variance of a trained encoder, as features."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from fluxwatch.api import Context, Extractor, Factory, Settings, hookimpl
from fluxwatch_plugins.extractors.vae.extractor import VaeExtractor
from fluxwatch_plugins.extractors.vae.signals import WINDOW_S


class VaeSettings(Settings, frozen=True):
    encoder: str
    """The path of an encoder made by `trainer reproduce vae-wgan`."""
    window_seconds: Annotated[float, Meta(ge=0.01, le=2)] = WINDOW_S
    """It must hold 18 electrical cycles."""


def _create(settings: VaeSettings, _context: Context) -> Extractor:
    return VaeExtractor(Path(settings.encoder), settings.window_seconds)


@hookimpl
def fluxwatch_extractors() -> list[Factory[Extractor]]:
    summary = "latent features of currents and torque, from an encoder trained on one motor"
    return [Factory("vae", summary, VaeSettings, _create)]
