"""A folder of recordings as users lay it out: `[MOTOR/]LABEL/*.csv`, and a `motor.toml`."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from fluxwatch.api import (
    ANOMALY,
    SENSOR_FAULT,
    Block,
    ColumnMap,
    InputError,
    Recording,
    Settings,
    parse_settings,
)
from fluxwatch.names import MAX_NAME_LENGTH

HEALTHY = "healthy"
BASELINE = "baseline"
SETTINGS_FILE = "motor.toml"
MAX_FAULTS = 32
_SUFFIXES = (".csv", ".csv.gz")
_LAYOUT = "put each recording in a folder named `healthy` or after its fault"

Interval = tuple[Annotated[float, Meta(ge=0)], float]


class MotorFile(Settings, frozen=True):
    warm: bool = False
    pole_pairs: Annotated[int, Meta(ge=1, le=200)] | None = None
    rate: Annotated[float, Meta(gt=0)] | None = None
    columns: dict[str, str] = {}  # noqa: RUF012
    intervals: dict[str, list[Interval]] = {}  # noqa: RUF012
    """By file or pattern: when its fault is present, in seconds from its first sample."""

    def __post_init__(self) -> None:
        for name, intervals in self.intervals.items():
            if not intervals or not all(start < end for start, end in intervals):
                raise ValueError(f"intervals of {name!r}: give [[start, end]], the start first")


@dataclass(frozen=True, slots=True, eq=False)
class Motor:
    folder: Path
    settings: MotorFile

    @property
    def baseline_file(self) -> Path:
        return self.folder / f"{BASELINE}.json"


@dataclass(frozen=True, slots=True, eq=False)
class LabelledFile:
    path: Path
    motor: Motor
    faults: frozenset[str]
    """Empty if it is healthy."""
    intervals: tuple[Interval, ...]
    """Empty if the label holds throughout."""
    for_baseline: bool

    def blocks(self) -> Iterator[Block]:
        """With time from the first sample, which is marked as a gap."""
        settings, start = self.motor.settings, None
        try:
            columns = ColumnMap.parse([f"{key}={name}" for key, name in settings.columns.items()])
            for block in Recording(self.path, rate_hz=settings.rate, columns=columns):
                first = start is None
                start = block.t[0] if start is None else start
                yield replace(block, t=block.t - start, gap=block.gap or first)
        except InputError as error:
            if "--map" not in str(error) and "--rate" not in str(error):
                raise
            place = self.motor.folder / SETTINGS_FILE
            raise InputError(f"{error}. Here those are `[columns]` and `rate` in {place}") from None

    def faults_during(self, start: float, end: float) -> frozenset[str] | None:
        """What holds for that stretch; None if it is not known."""
        if not self.intervals:
            return self.faults
        if end < min(self.intervals)[0]:
            return frozenset()
        # After a fault has shown, the motor cannot be presumed healthy, and fits remember it.
        inside = (min(end, last) - max(start, first) for first, last in self.intervals)
        return self.faults if max(inside) >= 0.75 * (end - start) else None


def read_folder(root: Path) -> list[LabelledFile]:
    """Every recording under `root`, which is one motor's folder or holds several."""
    try:
        inner = [folder for folder in _folders(root) if _is_motor(folder)]
        if _is_motor(root) or not inner:
            files = list(_files_of(root))
        else:
            _refuse_loose(root)
            if (root / SETTINGS_FILE).exists():
                raise InputError(f"{root / SETTINGS_FILE}: move it into each motor's own folder")
            files = [file for folder in _folders(root) for file in _files_of(folder)]
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; check --data") from None
    faults = {fault for file in files for fault in file.faults}
    if not files:
        raise InputError(f"{root}: holds no .csv or .csv.gz recordings; {_LAYOUT}")
    if not faults:
        raise InputError(
            f"{root}: every recording is healthy, so there is no fault to learn; add a folder "
            "named after a fault, or use `agent learn`, which needs none"
        )
    if len(faults) > MAX_FAULTS:
        raise InputError(
            f"{root}: {len(faults)} fault names, over the limit of {MAX_FAULTS}; "
            "give each fault one folder, with all its recordings"
        )
    return files


def _files_of(folder: Path) -> Iterator[LabelledFile]:
    _refuse_loose(folder)
    motor = Motor(folder, _read_settings(folder / SETTINGS_FILE))
    patterns, files = motor.settings.intervals, []
    unused = set(patterns)
    for labelled in _folders(folder):
        names = {path: path.relative_to(folder).as_posix() for path in labelled.rglob("*")}
        paths = sorted(path for path in names if _is_recording(path) and "/." not in names[path])
        if not paths:
            raise InputError(
                f"{labelled}: holds no .csv or .csv.gz recordings; export them as CSV, or move "
                "the folder away"
            )
        faults = _faults_named(labelled)
        for path in paths:
            name = names[path]
            matches = [key for key in patterns if faults and fnmatchcase(name, key)]
            matches = [name] if faults and name in patterns else matches
            unused -= set(matches)
            intervals = tuple(interval for key in matches for interval in patterns[key])
            files.append(LabelledFile(path, motor, faults, intervals, _name(labelled) == BASELINE))
    if unused:
        raise InputError(
            f"{folder / SETTINGS_FILE}: intervals: {min(unused)!r} is no fault recording; name it "
            'from this folder, such as "cavitation/march.csv"'
        )
    if files and all(file.faults for file in files) and not motor.baseline_file.exists():
        raise InputError(
            f"{folder}: no healthy recordings; a fault is a change from the healthy motor, so "
            f"add some in {folder / HEALTHY}"
        )
    yield from files


def _faults_named(folder: Path) -> frozenset[str]:
    if _name(folder) in (HEALTHY, BASELINE):
        return frozenset()
    faults = frozenset(part.strip("_") for part in _name(folder).split("+"))
    for fault in sorted(faults):
        if fault in (SENSOR_FAULT, ANOMALY, HEALTHY, BASELINE):
            raise InputError(f"{folder}: `{fault}` is not a fault that a model learns; rename it")
        if not re.fullmatch(rf"\w{{1,{MAX_NAME_LENGTH}}}", fault):
            raise InputError(
                f"{folder}: a fault's name has 1 to {MAX_NAME_LENGTH} letters, digits or _; "
                "rename the folder"
            )
    return faults


def _read_settings(path: Path) -> MotorFile:
    if not path.exists():
        return MotorFile()
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML in UTF-8: {error}") from None
    return parse_settings(table, MotorFile, str(path))


def _refuse_loose(folder: Path) -> None:
    if loose := sorted(filter(_is_recording, folder.iterdir())):
        raise InputError(f"{loose[0]}: has no label; {_LAYOUT}")


def _is_motor(folder: Path) -> bool:
    return (folder / f"{BASELINE}.json").exists() or any(
        _name(inner) in (HEALTHY, BASELINE) for inner in _folders(folder)
    )


def _is_recording(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and not path.name.startswith(".")


def _folders(parent: Path) -> list[Path]:
    shown = (path for path in parent.iterdir() if not path.name.startswith((".", "__")))
    return sorted(path for path in shown if path.is_dir() and path.suffix != ".checkpoint")


def _name(folder: Path) -> str:
    return re.sub(r"[\s_-]+", "_", folder.name.strip().lower())
