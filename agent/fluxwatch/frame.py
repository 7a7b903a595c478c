"""The binary frame, the same on serial and MQTT. docs/frame.md gives it byte by byte."""

import math
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from zlib import crc32

import numpy as np

from fluxwatch.signals import FloatArray

__all__ = [
    "FRAME_COUNTER_RANGE",
    "FRAME_MAGIC",
    "FrameError",
    "FrameReader",
    "WireFrame",
    "decode_frames",
    "encode_frame",
]

FRAME_MAGIC = b"\xf9\x57"  # 0xF9 occurs in neither ASCII nor UTF-8, so text never starts a frame
FRAME_COUNTER_RANGE = 2**32
VERSION = 1
MAX_FRAME_BYTES = 65_536
MIN_RATE_HZ, MAX_RATE_HZ = 0.01, 1e6

# Codes are part of the format: add to them, and never renumber.
CHANNEL_CODES: Mapping[str, int] = {
    **{"i_d": 0x01, "i_q": 0x02, "i_alpha": 0x03, "i_beta": 0x04},
    **{"i_a": 0x05, "i_b": 0x06, "i_c": 0x07, "i_rms": 0x08},
    **{"u_d": 0x11, "u_q": 0x12, "u_alpha": 0x13, "u_beta": 0x14},
    **{"u_a": 0x15, "u_b": 0x16, "u_c": 0x17, "u_rms": 0x18, "u_ab": 0x19, "u_bc": 0x1A},
    **{"speed": 0x21, "rpm": 0x22, "erpm": 0x23, "theta": 0x24, "temperature": 0x31},
}
_CHANNEL_NAMES = {code: name for name, code in CHANNEL_CODES.items()}

_FIELDS = struct.Struct("<2sBBIfH")  # magic, version, channels, counter, rate, samples
_HEADER_BYTES = _FIELDS.size + 2
_ENTRY = struct.Struct("<Bf")  # channel code, scale
_CRC_BYTES = 4
_CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any message followed by its own CRC-32
_FULL_SCALE = 32767
_MISSING = -32768
_NOT_TEXT = re.compile(rb"[^\t\n\r\x1b -~]")


class FrameError(ValueError):
    """Bytes that are no valid frame."""


@dataclass(frozen=True, slots=True)
class WireFrame:
    counter: int
    """The number of the first sample, modulo `FRAME_COUNTER_RANGE`."""
    rate_hz: float
    channels: Mapping[str, FloatArray]
    samples: int
    crc: int
    """Tells a repeated frame from another one with the same counter."""


def encode_frame(
    channels: Mapping[str, FloatArray],
    counter: int,
    rate_hz: float,
    full_scale: Mapping[str, float] | None = None,
) -> bytes:
    """Pack equally long `channels` into one frame.

    A channel that is not in `full_scale` is scaled to its own peak in this frame, which never
    clips. A value that is not finite, or beyond its full scale, is sent as missing.
    """
    values = np.array(list(channels.values()), np.float64, ndmin=2)
    _frame_size(len(channels), values.shape[1], rate_hz)
    values[~np.isfinite(values)] = np.nan
    if "theta" in channels:
        row = list(channels).index("theta")
        values[row] = np.remainder(values[row] + math.pi, math.tau) - math.pi
    peaks = np.fmax.reduce(np.abs(values), axis=1, initial=0.0)
    limits = [
        (full_scale or {}).get(name, peak) for name, peak in zip(channels, peaks, strict=True)
    ]
    scales = (np.clip(limits, 1e-30, 1e30) / _FULL_SCALE).astype(np.float32)
    counts = np.rint(values / scales[:, None])
    counts[~(np.abs(counts) <= _FULL_SCALE)] = _MISSING

    counter %= FRAME_COUNTER_RANGE
    fields = _FIELDS.pack(FRAME_MAGIC, VERSION, len(channels), counter, rate_hz, values.shape[1])
    table = map(_ENTRY.pack, (CHANNEL_CODES[name] for name in channels), scales)
    body = b"".join([fields, _header_check(fields), *table, counts.T.astype("<i2").tobytes()])
    return body + crc32(body).to_bytes(_CRC_BYTES, "little")


def decode_frames(message: bytes) -> list[WireFrame]:
    """Unpack a message of whole frames, back to back, or raise `FrameError`."""
    frames = []
    start = 0
    while start < len(message):
        header = message[start : start + _HEADER_BYTES]
        if not _is_header(header):
            raise FrameError("a frame's header is damaged")
        stop = start + _declared_size(header)
        frames.append(_decode(message[start:stop]))
        start = stop
    return frames


class FrameReader:
    """Finds the frames in a byte stream that may be joined, split or damaged anywhere."""

    def __init__(self) -> None:
        self.damaged = 0
        """Frames dropped so far. Log lines between frames do not count."""
        self.problem: str | None = None
        """Why the latest frame was dropped."""
        self._pending = b""
        self._in_damage = True  # the tail of the frame in which we joined is no damage

    def feed(self, data: bytes) -> list[WireFrame]:
        """The frames that `data` completes."""
        data = self._pending + data
        frames = []
        position = 0
        while True:
            start = data.find(FRAME_MAGIC, position)
            if start < 0:
                start = max(position, len(data) - data.endswith(FRAME_MAGIC[:1]))
            if start > position and _NOT_TEXT.search(data, position, start):
                self._note_stray_bytes()
            header = data[start : start + _HEADER_BYTES]
            if len(header) < _HEADER_BYTES:
                break
            # After any failure, search on from the next byte: a frame that lost bytes reaches
            # into its successor.
            position = start + 1
            if not _is_header(header):
                self._note_stray_bytes()
                continue
            try:
                stop = start + _declared_size(header)
                if stop > len(data):
                    break
                frames.append(_decode(data[start:stop]))
            except FrameError as error:
                self.damaged += 1
                self.problem, self._in_damage = str(error), True
            else:
                position = stop
                self.problem, self._in_damage = None, False
        self._pending = data[start:]
        return frames

    def _note_stray_bytes(self) -> None:
        self.damaged += not self._in_damage
        self._in_damage = True


def _header_check(fields: bytes) -> bytes:
    """Guards the length, so that a damaged one does not keep the reader waiting."""
    return (crc32(fields) & 0xFFFF).to_bytes(2, "little")


def _is_header(header: bytes) -> bool:
    fields, check = header[: _FIELDS.size], header[_FIELDS.size :]
    return fields.startswith(FRAME_MAGIC) and check == _header_check(fields)


def _declared_size(header: bytes) -> int:
    _, version, channels, _, rate_hz, samples = _FIELDS.unpack_from(header)
    if version != VERSION:
        raise FrameError(
            f"the frames have version {version} and this agent reads version {VERSION}; "
            "upgrade the agent"
        )
    return _frame_size(channels, samples, rate_hz)


def _frame_size(channels: int, samples: int, rate_hz: float) -> int:
    size = _HEADER_BYTES + channels * (_ENTRY.size + 2 * samples) + _CRC_BYTES
    if not (channels and samples):
        raise FrameError("a frame needs at least one channel and one sample")
    if size > MAX_FRAME_BYTES:
        raise FrameError(
            f"a frame of {size} bytes is over the limit of {MAX_FRAME_BYTES}; "
            "put fewer samples in each"
        )
    if not MIN_RATE_HZ / 1.000001 <= rate_hz <= MAX_RATE_HZ:  # float32 rounds 0.01 down
        raise FrameError(f"a frame's rate must be {MIN_RATE_HZ} to {MAX_RATE_HZ:.0f} Hz")
    return size


def _decode(frame: bytes) -> WireFrame:
    _, _, channels, counter, rate_hz, samples = _FIELDS.unpack_from(frame)
    if len(frame) != _frame_size(channels, samples, rate_hz) or crc32(frame) != _CRC_RESIDUE:
        raise FrameError("a frame's CRC-32 does not match its bytes")
    table_end = _HEADER_BYTES + channels * _ENTRY.size
    rows, scales = _read_table(frame[_HEADER_BYTES:table_end])
    counts = np.ndarray((channels, samples), "<i2", frame, table_end, (2, 2 * channels))
    values = counts.astype(np.float64, order="C")
    if values.min() == _MISSING:
        values[values == _MISSING] = np.nan
    values *= scales
    crc = int.from_bytes(frame[-_CRC_BYTES:], "little")
    return WireFrame(counter, rate_hz, {name: values[row] for name, row in rows}, samples, crc)


@lru_cache(maxsize=1024)
def _read_table(table: bytes) -> tuple[tuple[tuple[str, int], ...], FloatArray]:
    """The row of each known channel, and every row's scale as a column."""
    codes, scales = zip(*_ENTRY.iter_unpack(table), strict=True)
    if len(set(codes)) < len(codes):
        raise FrameError("a frame lists a channel twice")
    if not math.isfinite(sum(scales)):
        raise FrameError("a frame has a scale that is not finite")
    rows = [(_CHANNEL_NAMES[code], row) for row, code in enumerate(codes) if code in _CHANNEL_NAMES]
    return tuple(rows), np.array(scales)[:, None]
