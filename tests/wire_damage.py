"""Sends damaged frames through the reader. `python tests/wire_damage.py` sends a million."""

import random
from dataclasses import dataclass

import numpy as np

from fluxwatch.api import FrameReader, decode_frames, encode_frame
from wire_support import drive, parts


@dataclass
class Outcome:
    damaged_sent: int = 0
    intact_sent: int = 0
    intact_found: int = 0
    wrong_samples: int = 0


def spoil(frame, other, rng):
    data = bytearray(frame)
    at, length = rng.randrange(len(data)), rng.randint(1, 40)
    match rng.randrange(6):
        case 0:
            for _ in range(rng.randint(1, 8)):
                data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        case 1:
            del data[at : at + length]
        case 2:
            data[at:at] = rng.randbytes(length)
        case 3:
            data[at : at + length] = rng.choice([bytes(length), rng.randbytes(length)])
        case 4:
            del data[at:]
        case 5:
            data[at:] = other[at:]
    return spoil(frame, other, rng) if frame in data or other in data else bytes(data)


def damage_frames(count, seed=0):
    """Follow each of `count` damaged frames by an intact one, and compare all that comes out."""
    rng = random.Random(seed)
    frames = [encode_frame(part.channels, n, 1000.0) for n, part in enumerate(parts(drive(20), 20))]
    truth = [np.array(list(decode_frames(frame)[0].channels.values())) for frame in frames]
    reader, outcome = FrameReader(), Outcome(count, count)
    for number in range(count + 1):
        victim, other = rng.sample(frames[1::2], 2)
        # A frame that lost its last byte is whole again if the next byte happens to be that one.
        pair = spoil(victim, other, rng) + rng.choice(frames[::2]) if number < count else bytes(999)
        cut = rng.randrange(len(pair))
        for frame in reader.feed(pair[:cut]) + reader.feed(pair[cut:]):
            right = np.array_equal(list(frame.channels.values()), truth[frame.counter % len(truth)])
            outcome.wrong_samples += 0 if right else frame.samples
            outcome.intact_found += frame.counter % 2 == 0
    return outcome


if __name__ == "__main__":
    print(damage_frames(1_000_000))
