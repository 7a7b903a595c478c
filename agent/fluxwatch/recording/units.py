"""The units that a header may state, and their way to the units of the public channels."""

import math
import re
import unicodedata
from collections.abc import Mapping

from fluxwatch.signals import CHANNEL_UNITS

UNITS: Mapping[str, str] = {"t": "s", **CHANNEL_UNITS}

# Spellings, with the factor to the unit that heads them.
_FACTORS: Mapping[str, Mapping[str, float]] = {
    "s": {
        "s sec secs second seconds": 1,
        "ms msec millis milliseconds": 1e-3,
        "us μs usec micros microseconds": 1e-6,
        "ns nanoseconds": 1e-9,
        "min minutes": 60,
        "h hours": 3600,
    },
    "A": {"a amp amps ampere amperes": 1, "ma": 1e-3, "ua μa": 1e-6, "ka": 1e3},
    "V": {"v volt volts": 1, "mv": 1e-3, "uv μv": 1e-6, "kv": 1e3},
    "rad/s": {
        "rad/s rad/sec rads radps": 1,
        "rpm 1/min /min r/min rev/min u/min min-1 min^-1": math.tau / 60,
        "krpm": math.tau / 0.06,
        "rps rev/s turn/s turns/s": math.tau,
        "deg/s °/s": math.tau / 360,
    },
    "rad": {"rad radian radians": 1, "° deg degree degrees": math.tau / 360},
    # U+FFFD is what is left of a degree sign in a file that is not UTF-8.
    "°C": {"°c c degc celsius \ufffdc": 1, "k kelvin": 1, "°f f degf fahrenheit \ufffdf": 5 / 9},
}
_TEMPERATURE_ZEROS = {"k kelvin": 273.15, "°f f degf fahrenheit \ufffdf": 32.0}
_NO_UNIT = {"", "-"}


def is_unit(text: str) -> bool:
    spelling = _spelling(text)
    return any(spelling in each.split() for factors in _FACTORS.values() for each in factors)


def conversion(stated: str, channel: str) -> tuple[float, float] | None:
    """The scale and offset from the unit `stated` to that of `channel`; None if there are none."""
    spelling = _spelling(stated)
    if spelling in _NO_UNIT or channel not in UNITS or spelling == channel:
        return 1.0, 0.0
    if channel.endswith("_rms"):
        spelling = spelling.removesuffix("rms")
    unit, to_channel = UNITS[channel], 1.0
    if unit == "1/min":
        unit, to_channel = "rad/s", 60 / math.tau
    for spellings, factor in _FACTORS[unit].items():
        if spelling in spellings.split():
            # Rounded, so that rpm by way of rad/s comes back as exactly 1.
            scale = round(factor * to_channel, 15)
            return scale, -_TEMPERATURE_ZEROS.get(spellings, 0.0) * scale
    return None


def _spelling(text: str) -> str:
    return re.sub(r"[\s()\[\]]", "", unicodedata.normalize("NFKC", text).casefold())
