"""Finds files that hold the same samples, whatever their names, clocks and compression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fluxwatch.api import Block, FloatArray, InputError, Layout
from fluxwatch_trainer import checkpoint
from fluxwatch_trainer.plant.folder import SETTINGS_FILE, LabelledFile

_RUN = 12
"""So many changing rows in a row are not alike by chance."""
_KEEP_ONE_IN = 32
_MIXERS = np.random.default_rng(0).integers(2**62, size=64, dtype=np.uint64) * 2 + 1


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """Hashes of runs of rows. The hash picks which are kept, so an excerpt keeps the same ones."""

    marks: NDArray[np.uint64]
    times: FloatArray
    whole: str
    """A digest of every sample."""

    @classmethod
    def of(cls, file: LabelledFile) -> "Fingerprint":
        marks, times = [np.empty(0, np.uint64)], [np.empty(0)]
        rows, total, end_s = np.empty(0, np.uint64), np.zeros(1, np.uint64), 0.0
        for block in file.blocks():
            fresh = _row_hashes(block)
            total += fresh.sum(keepdims=True)
            rows, end_s = np.concatenate((rows[1 - _RUN :], fresh)), float(block.t[-1])
            if len(rows) < _RUN:
                continue
            runs = sliding_window_view(rows, _RUN) @ _MIXERS[:_RUN]
            changing = sliding_window_view(np.diff(rows) != 0, _RUN - 1).all(axis=1)
            kept = changing & ((runs >> 40) % _KEEP_ONE_IN == 0)
            marks.append(runs[kept])
            times.append(block.t[-len(runs) :][kept])
        if file.intervals and max(file.intervals)[0] >= end_s:
            raise InputError(
                f"{file.path}: lasts {end_s:g} s, but an interval starts at "
                f"{max(file.intervals)[0]:g} s; count seconds from its first sample"
            )
        return cls(np.concatenate(marks), np.concatenate(times), checkpoint.digest([total.data]))


def _row_hashes(block: Block) -> NDArray[np.uint64]:
    rows = np.zeros(len(block), np.uint64)
    for mixer, name in zip(_MIXERS[_RUN:], Layout.of(block.channels).required, strict=False):
        rows += mixer * (block.channels[name] + 0.0).astype(np.float32).view(np.uint32)
    return rows ^ (rows >> np.uint64(29))


def recordings_of(files: Sequence[LabelledFile], prints: Sequence[Fingerprint]) -> list[int]:
    """A number for each file; files that share samples are one recording, with one number."""
    first_with: dict[str, LabelledFile] = {}
    for file, fingerprint in zip(files, prints, strict=True):
        if (first := first_with.setdefault(fingerprint.whole, file)) is not file:
            raise InputError(
                f"{file.path}: a duplicate of {first.path}, so the model could be checked on what "
                "it was trained on; remove one"
            )
    marks = np.concatenate([each.marks for each in prints])
    times = np.concatenate([each.times for each in prints])
    owners = np.repeat(np.arange(len(files)), [len(each.marks) for each in prints])
    order = marks.argsort(kind="stable")
    one, other = order[:-1], order[1:]
    shared = (marks[one] == marks[other]) & (owners[one] != owners[other])
    one, other = one[shared], other[shared]
    for a, b in zip(one.tolist(), other.tolist(), strict=True):
        _check_agreement(files[owners[a]], times[a], files[owners[b]], times[b])
    links = coo_array((np.ones(len(one)), (owners[one], owners[other])), (len(files), len(files)))
    numbers: list[int] = connected_components(links, directed=False)[1].tolist()
    return numbers


def _check_agreement(one: LabelledFile, one_s: float, other: LabelledFile, other_s: float) -> None:
    said = one.faults_during(one_s, one_s), other.faults_during(other_s, other_s)
    if None not in said and said[0] != said[1]:
        raise InputError(
            f"{one.path} at {one_s:.2f} s and {other.path} at {other_s:.2f} s hold the same "
            f"samples under different labels; remove one, or say in {SETTINGS_FILE} when the "
            "fault is present"
        )
