"""Fuzzes one parser with atheris: `python tests/wire_fuzz.py TARGET -max_total_time=60`.

The run starts from the stand-in drive's own output. Whatever goes in, nothing may be raised, and
every block must keep the contract of a source.
"""

import struct
import sys
import tempfile
import warnings
import zlib
from pathlib import Path


def check(received):
    import numpy as np

    from fluxwatch.api import Layout

    latest = -np.inf
    for block in received.blocks:
        assert len(block) and np.isfinite(block.t).all() and (np.diff(block.t) > 0).all()
        assert block.gap or block.t[0] > latest
        latest = block.t[-1]
        Layout.of(block.channels)
        for values in block.channels.values():
            assert values.shape == block.t.shape and not np.isinf(values).any()
    assert all((report.problem or "").isprintable() for report in received.reports)
    assert all(min(report.damaged, report.lost_samples) >= 0 for report in received.reports)


def resealed(data):
    """Mend the checksums, which mutation alone would never get past."""
    frames = []
    for rest in data.split(b"\xf9\x57")[1:]:
        fields = b"\xf9\x57" + rest[:12]
        body = fields + struct.pack("<H", zlib.crc32(fields) & 0xFFFF) + rest[14:-4]
        frames.append(body + struct.pack("<I", zlib.crc32(body)))
    return b"".join(frames)


def try_input(target, data):
    from wire_support import decode, receive

    with warnings.catch_warnings(action="error"):
        if target == "json":
            check(receive(data.split(b"\n")))
        elif target == "frame":
            check(decode(data + resealed(data), target, chunk=211, chunk_s=1.0))
            check(receive([resealed(data)]))
        else:
            check(decode(data, target, rate=100.0, chunk=211, chunk_s=1.0))


def seeds(target):
    from fluxwatch_sim.wire.formats import Encoder, Format
    from wire_support import drive, parts

    for format in {"json": ["json", "json-batch"], "auto": ["text", "teleplot"]}.get(
        target, [target]
    ):
        encoder = Encoder(Format(format), 1000.0)
        signal = drive(0.006 if target == "json" else 0.028)
        units = [unit for part in parts(signal, 3) for unit in encoder.encode(part)]
        yield (b"\n" if target == "json" else b"").join(units)
    if target == "json":
        row = b'"i_d":0,"i_q":"1","u":{"d":null},"u_q":3,"rpm":4,"temperature":5'
        yield b'[{"t":"2027-01-01T00:00:00Z",%b}]\n{"rate":5,"samples":[{%b},{%b}]}' % (
            row,
            row,
            row,
        )
    if target == "teleplot":
        yield b">i_rms:1:2;2:3\xc2\xa7mA\n>u_rms:1:2;2:3|g\n>rpm:1:2;2:3\n>temperature:3\n" * 20


def main():
    import atheris

    target = sys.argv[1]
    with atheris.instrument_imports(include=["fluxwatch", "fluxwatch_plugins"]):
        import wire_support  # noqa: F401
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds(target)):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, *sys.argv[2:]], lambda data: try_input(target, data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
