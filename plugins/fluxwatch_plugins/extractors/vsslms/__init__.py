"""The `vsslms` extractor: black-box identification of H2 between two channels.

It is for rigs that inject a probe. A field-oriented drive holds i_d near zero, which leaves this
method no input to work with; `gfrf` is the extractor for such drives.
"""

from fluxwatch.api import Context, Extractor, Factory, hookimpl
from fluxwatch_plugins.extractors.vsslms.settings import VsslmsSettings


def _create(settings: VsslmsSettings, _context: Context) -> Extractor:
    from fluxwatch_plugins.extractors.vsslms.extractor import VsslmsExtractor

    return VsslmsExtractor(settings)


@hookimpl
def fluxwatch_extractors() -> list[Factory[Extractor]]:
    summary = "the GFRF between two channels by variable-step LMS, for rigs with a probe"
    return [Factory("vsslms", summary, VsslmsSettings, _create)]
