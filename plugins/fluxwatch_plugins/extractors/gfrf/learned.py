"""The `gfrf` extractor's part of a baseline."""

import msgspec

from fluxwatch.api import InputError, LaneBaseline
from fluxwatch_plugins.extractors.gfrf import electrical, mechanical
from fluxwatch_plugins.extractors.gfrf.imbalance import ImbalanceBaseline
from fluxwatch_plugins.extractors.gfrf.novelty import NoveltyBaseline
from fluxwatch_plugins.extractors.gfrf.traits import TraitsBaseline

FORMAT = 1


class Learned(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    electrical: electrical.ElectricalBaseline
    mechanical: mechanical.MechanicalBaseline
    imbalance: ImbalanceBaseline | None
    traits: TraitsBaseline
    novelty: NoveltyBaseline
    turns_per_speed: int | None
    """Electrical radians per radian of the speed signal."""
    shaft_per_speed: float | None
    """Radians of the shaft per radian of the speed signal."""
    warm: bool
    still_warming: bool
    temperature_c: float | None
    """Of the winding at the end of learning, if a working sensor gave it."""

    @classmethod
    def of(cls, baseline: LaneBaseline) -> "Learned":
        found = baseline.data.get("format")
        if isinstance(found, int) and found > FORMAT:
            raise InputError(
                f"the baseline's gfrf part has format {found}, and this fluxwatch reads up to "
                f"{FORMAT}; upgrade fluxwatch"
            )
        try:
            learned = msgspec.convert(baseline.data, cls)
            learned.electrical.belief.arrays(electrical.NAMES)
            learned.mechanical.belief.arrays(mechanical.NAMES)
        except (msgspec.ValidationError, KeyError, ValueError) as error:
            raise InputError(
                f"the baseline's gfrf part is damaged ({error}); restore it from a copy, or make "
                "one with `agent learn`"
            ) from None
        return learned
