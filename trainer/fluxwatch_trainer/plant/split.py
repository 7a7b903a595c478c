"""Holds out whole recordings, since the windows of one recording are much alike."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from random import Random

from fluxwatch.api import InputError
from fluxwatch_trainer.plant.folder import HEALTHY, LabelledFile, Motor

_HELD_OUT_ONE_IN = 3


def hold_out(files: Sequence[LabelledFile], recordings: Sequence[int], seed: int) -> set[int]:
    """About a third of each label's recordings. Every label stays on both sides."""
    labels: dict[int, set[str]] = defaultdict(set)
    teaches: dict[int, set[Motor]] = defaultdict(set)
    pinned = set()
    for file, recording in zip(files, recordings, strict=True):
        if file.for_baseline:
            pinned.add(recording)
        else:
            labels[recording] |= file.faults or {HEALTHY}
        if not file.faults and not file.motor.baseline_file.exists():
            teaches[recording].add(file.motor)
    total = Counter({HEALTHY: 0})
    total.update(label for own in labels.values() for label in own)
    # What must stay in training: each label, and something to learn each motor's baseline from.
    left = Counter[str | Motor](total)
    left.update(motor for motors in teaches.values() for motor in motors)
    candidates = sorted(labels.keys() - pinned)
    Random(seed).shuffle(candidates)
    held_out: set[int] = set()
    for label in sorted(total, key=lambda label: (total[label], label)):
        wanted = max(1, total[label] // _HELD_OUT_ONE_IN)
        for recording in candidates:
            offers: list[str | Motor] = [*labels[recording], *teaches[recording]]
            needed = label in offers and total[label] - left[label] < wanted
            if needed and recording not in held_out and all(left[each] > 1 for each in offers):
                held_out.add(recording)
                left.subtract(offers)
        if left[label] == total[label]:
            raise InputError(
                f"too few recordings to split: `{label}` has {total[label]}, and none can be "
                "spared to check the model on. Give at least two of each label, and two healthy "
                "ones of one motor; files that share samples count as one"
            )
    return held_out
