"""The formats in which drives send their samples."""

from enum import StrEnum

import msgspec
import numpy as np

from fluxwatch.api import Block, FloatArray, InputError, Layout, encode_frame

_HEADER_INTERVAL_S = 1.0
_SAMPLES_PER_FRAME = 2000  # keeps a frame of every channel under its size limit


class Format(StrEnum):
    FRAME = "frame"
    TEXT = "text"
    SIMPLEFOC = "simplefoc"
    TELEPLOT = "teleplot"
    JSON = "json"
    JSON_BATCH = "json-batch"


SERIAL_FORMATS = (Format.FRAME, Format.TEXT, Format.SIMPLEFOC, Format.TELEPLOT)
MQTT_FORMATS = (Format.FRAME, Format.JSON, Format.JSON_BATCH)


def check_format(format: Format, *, on_serial: bool, signals: str) -> None:
    fitting = SERIAL_FORMATS if on_serial else MQTT_FORMATS
    if format not in fitting:
        output = "--pty" if on_serial else "--broker"
        raise InputError(f"{output} does not carry {format}; choose from: {', '.join(fitting)}")
    if format is Format.SIMPLEFOC and signals != "dq":
        raise InputError("SimpleFOC sends d and q values; leave out --signals")


class Encoder:
    """One drive's firmware since it booted. Its clock and counter start at zero."""

    def __init__(self, format: Format, rate_hz: float) -> None:
        self._format = format
        self._rate_hz = rate_hz
        self._boot_s: float | None = None
        self._header_due_s = 0.0
        self._shaft_angle = 0.0

    def encode(self, block: Block) -> list[bytes]:
        """The frames, lines or messages that carry `block`."""
        if not len(block):
            return []
        if self._boot_s is None:
            self._boot_s = block.t[0]
        t = block.t - self._boot_s
        match self._format:
            case Format.FRAME:
                return self._frames(t, block)
            case Format.TEXT:
                return self._text(t, block)
            case Format.SIMPLEFOC:
                return self._simplefoc(block)
            case Format.TELEPLOT:
                return _teleplot(t, block)
            case Format.JSON:
                fields = _json_fields(t, block)
                rows = zip(*fields.values(), strict=True)
                return [msgspec.json.encode(dict(zip(fields, row, strict=True))) for row in rows]
            case Format.JSON_BATCH:
                return [msgspec.json.encode(_json_fields(t, block))]

    def _frames(self, t: FloatArray, block: Block) -> list[bytes]:
        return [
            encode_frame(
                block.part(start, start + _SAMPLES_PER_FRAME).channels,
                round(t[start] * self._rate_hz),
                self._rate_hz,
            )
            for start in range(0, len(block), _SAMPLES_PER_FRAME)
        ]

    def _text(self, t: FloatArray, block: Block) -> list[bytes]:
        lines = _printed(b"%.6f" + b",%.4f" * len(block.channels), t, *block.channels.values())
        if t[0] >= self._header_due_s:
            # Repeated, so that a reader can join at any time.
            self._header_due_s = t[0] + _HEADER_INTERVAL_S
            lines.insert(0, ",".join(("t", *block.channels)).encode() + b"\r\n")
        return lines

    def _simplefoc(self, block: Block) -> list[bytes]:
        layout = Layout.of(block.channels)
        current_ma, voltage = 1000 * layout.current(block), layout.voltage(block)
        speed = layout.speed(block)
        angle = self._shaft_angle + np.cumsum(speed) / self._rate_hz
        self._shaft_angle = angle[-1]
        columns = speed, voltage.imag, voltage.real, current_ma.imag, current_ma.real, speed, angle
        return _printed(b"\t".join([b"%.4f"] * len(columns)), *columns)


def _printed(template: bytes, *columns: FloatArray) -> list[bytes]:
    template += b"\r\n"
    return [template % tuple(row) for row in np.column_stack(columns).tolist()]


def _teleplot(t: FloatArray, block: Block) -> list[bytes]:
    variables = [
        _printed(b">%b:%%.3f:%%.4f" % name.encode(), 1000 * t, values)
        for name, values in block.channels.items()
    ]
    return [line for one_round in zip(*variables, strict=True) for line in one_round]


def _json_fields(t: FloatArray, block: Block) -> dict[str, list[float]]:
    rounded = {name: values.round(4).tolist() for name, values in block.channels.items()}
    return {"t": t.round(6).tolist(), **rounded}
