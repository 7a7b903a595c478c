"""Labelled windows from a plant's recordings, made by the daemon's own extractor."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress

from fluxwatch.api import (
    ANOMALY,
    MOTOR_FAULTS,
    SENSOR_FAULT,
    Block,
    FloatArray,
    InputError,
    Layout,
    MotorFacts,
    Window,
)
from fluxwatch.diagnosis.baseline import Baseline, comparable
from fluxwatch.diagnosis.lanes import Lane
from fluxwatch.diagnosis.recordings import learn_baseline
from fluxwatch.diagnosis.stretches import Stretches
from fluxwatch_plugins.classifiers.onnx import OnnxClassifier
from fluxwatch_plugins.extractors.gfrf.extractor import GfrfExtractor
from fluxwatch_plugins.extractors.gfrf.findings import GfrfWindow
from fluxwatch_plugins.extractors.gfrf.image import Findings
from fluxwatch_trainer import team
from fluxwatch_trainer.plant.folder import HEALTHY, LabelledFile, Motor, read_folder
from fluxwatch_trainer.plant.overlap import Fingerprint, recordings_of
from fluxwatch_trainer.plant.split import hold_out

Flags = NDArray[np.bool_]

LANE = "gfrf"


@dataclass(frozen=True, slots=True)
class PlantWindows:
    """One row per window."""

    findings: FloatArray
    fast: Flags
    assessed: Flags
    """`[window, built-in fault]`."""
    present: Flags
    """`[window, label]`."""
    recording: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.fast)

    @property
    def healthy(self) -> Flags:
        return ~np.asarray(self.present.any(axis=1))

    def where(self, keep: Flags | NDArray[np.int64]) -> "PlantWindows":
        return PlantWindows(*(getattr(self, field.name)[keep] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence["PlantWindows"]) -> "PlantWindows":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))

    @classmethod
    def of(
        cls, seen: Iterable[tuple[Window, frozenset[str]]], labels: Sequence[str], recording: int
    ) -> "PlantWindows":
        """From windows, each with the faults present. Those without features are left out."""
        findings, fast, assessed, present = [], [], [], []
        for window, faults in seen:
            if isinstance(window, GfrfWindow) and window.features is not None:
                spoken = set(window.faults or MOTOR_FAULTS) - set(window.not_assessed)
                findings.append(window.findings)
                fast.append(window.kind == "fast")
                assessed.append([fault in spoken for fault in MOTOR_FAULTS])
                present.append([label in faults for label in labels])
        return cls(
            np.array(findings).reshape(-1, len(Findings())),
            np.array(fast, bool),
            np.array(assessed, bool).reshape(-1, len(MOTOR_FAULTS)),
            np.array(present, bool).reshape(-1, len(labels)),
            np.full(len(fast), recording),
        )


@dataclass(frozen=True, slots=True)
class Plant:
    labels: tuple[str, ...]
    """The built-in faults, then the plant's new ones."""
    faults: tuple[str, ...]
    """Those that it has recordings of."""
    training: PlantWindows
    validation: PlantWindows
    trained_on: list[str]
    """The digest of each file in training."""
    held_out: list[str]
    """The name of each file in validation."""
    warnings: list[str]


def load_plant(root: Path, seed: int) -> Plant:
    """Read, check and split a folder, then watch each recording against its motor's baseline."""
    files = read_folder(root)
    with progress_bar() as bar:
        prints = [Fingerprint.of(file) for file in bar.track(files, description="Reading")]
    recordings = recordings_of(files, prints)
    try:
        held_out = hold_out(files, recordings, seed)
    except InputError as error:
        raise error.about(str(root)) from None
    in_training = [recording not in held_out for recording in recordings]
    faults = tuple(sorted({fault for file in files for fault in file.faults}))
    labels = tuple(dict.fromkeys(MOTOR_FAULTS + faults))
    lane = Lane(LANE, GfrfExtractor(), OnnxClassifier())
    training = [file for file, used in zip(files, in_training, strict=True) if used]
    motors = list(dict.fromkeys(file.motor for file in files))
    with progress_bar() as bar:
        learning = bar.track(motors, description="Learning")
        baselines = {motor: _baseline(motor, training, lane) for motor in learning}

    parts, unseen = [], defaultdict[str, Counter[str]](Counter)
    with progress_bar() as bar:
        for file, number in zip(bar.track(files, description="Watching"), recordings, strict=True):
            if not file.for_baseline:
                seen = _labelled(file, baselines[file.motor], lane, unseen)
                parts.append(PlantWindows.of(seen, labels, number))
    windows = PlantWindows.joined(parts)
    checked = np.isin(windows.recording, list(held_out))
    for label in (HEALTHY, *faults):
        own = windows.healthy if label == HEALTHY else windows.present[:, labels.index(label)]
        _check_seen(label, own & ~windows.fast, own, checked, unseen[label])
    return Plant(
        labels,
        faults,
        windows.where(~checked),
        windows.where(checked),
        sorted(each.whole for each, used in zip(prints, in_training, strict=True) if used),
        [
            file.path.relative_to(root).as_posix()
            for file, used in zip(files, in_training, strict=True)
            if not used
        ],
        [f"{m.folder}: suspect baseline: {why}" for m in motors for why in baselines[m].warnings],
    )


def watch(blocks: Iterable[Block], baseline: Baseline, lane: Lane) -> Iterator[Window]:
    if lane.name not in baseline.lanes:
        raise InputError(f"the baseline was not learned for the {lane.name} extractor; learn again")
    watcher, stretches = lane.extractor.watcher(baseline.lanes[lane.name]), Stretches()
    for block in (comparable(each, baseline.channels) for each in blocks):
        for stretch in stretches.cut(block, Layout.of(block.channels)):
            yield from watcher.feed(stretch)
    yield from watcher.flush()


def _baseline(motor: Motor, training: Sequence[LabelledFile], lane: Lane) -> Baseline:
    if motor.baseline_file.exists():
        return Baseline.load(motor.baseline_file)
    healthy = [file for file in training if file.motor is motor and not file.faults]
    chosen = [file for file in healthy if file.for_baseline] or healthy
    facts = MotorFacts(motor.settings.pole_pairs, motor.settings.warm)
    try:
        return learn_baseline([lane], facts, chain.from_iterable(f.blocks() for f in chosen))
    except InputError as error:
        raise error.about(str(motor.folder)) from None


def _labelled(
    file: LabelledFile, baseline: Baseline, lane: Lane, unseen: dict[str, Counter[str]]
) -> Iterator[tuple[Window, frozenset[str]]]:
    """The windows whose label is known. `unseen` counts why slow ones had no features."""
    try:
        for window in watch(file.blocks(), baseline, lane):
            faults = file.faults_during(window.time - window.span_s, window.time)
            if faults is None:
                continue
            yield window, faults
            if window.features is None and window.kind == "slow":
                for label in faults or [HEALTHY]:
                    unseen[label][_why_unseen(window)] += 1
    except InputError as error:
        raise error.about(str(file.path)) from None


def _why_unseen(window: Window) -> str:
    for check in (SENSOR_FAULT, ANOMALY):
        if window.checks.get(check):
            return f"the agent reports it as `{check}`, before any model is asked"
    return next(iter(window.not_assessed.values()))


def _check_seen(label: str, slow: Flags, own: Flags, checked: Flags, unseen: Counter[str]) -> None:
    # A short alone shows in fast windows.
    usable = own if label in (HEALTHY, *MOTOR_FAULTS) else slow
    screened = sum(count for why, count in unseen.items() if why.startswith("the agent reports"))
    if (usable & checked).any() and (usable & ~checked).any() and screened <= slow.sum():
        return
    why = unseen.most_common(1)[0][0] if unseen else "its recordings or intervals are too short"
    raise InputError(
        f"`{label}` cannot be learned, since too few of its windows reach the model: {why}. "
        "`agent diagnose` shows what the agent makes of each recording"
    )


def progress_bar() -> Progress:
    """It shows on a terminal alone, and leaves nothing behind."""
    console = Console(stderr=True)
    shown = console.is_terminal and team.leads()
    return Progress(console=console, refresh_per_second=1, transient=True, disable=not shown)
