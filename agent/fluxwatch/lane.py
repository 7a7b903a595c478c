"""What extractor and classifier plugins implement. One of each makes a lane."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from fluxwatch.signals import Block, FloatArray

OVERHEATING = "overheating"
POOR_LUBRICATION = "poor_lubrication"
DEMAGNETIZATION = "demagnetization"
INTER_TURN_SHORT = "inter_turn_short"
SENSOR_FAULT = "sensor_fault"
ANOMALY = "anomaly"
MOTOR_FAULTS = (OVERHEATING, POOR_LUBRICATION, DEMAGNETIZATION, INTER_TURN_SHORT)

Json: TypeAlias = dict[str, Any]


class Evidence(msgspec.Struct, frozen=True):
    """What was measured about one fault, in engineering units."""

    summary: str
    """One line for people, such as "resistance +21%, about 55 K above the baseline"."""
    severity: float | None = None
    """The size of the fault in `unit`; the user's warning and critical levels apply to it."""
    unit: str = ""
    details: dict[str, float | str | list[str]] = {}


@dataclass(frozen=True, slots=True)
class Window:
    """One look at a motor, ready to be classified."""

    time: float
    """Of its last sample, in seconds on the clock of the blocks."""
    span_s: float
    """How much signal it rests on."""
    hop_s: float
    """How much of that is new since the previous window of its kind."""
    features: NDArray[np.float32] | None
    """In the extractor's contract; None when there is nothing to classify."""
    evidence: Mapping[str, Evidence] = field(default_factory=dict)
    not_assessed: Mapping[str, str] = field(default_factory=dict)
    """The faults that this window cannot show, each with the reason."""
    faults: frozenset[str] | None = None
    """The faults that windows of this kind speak about; None for all of the classifier's."""
    checks: Mapping[str, float] = field(default_factory=dict)
    """Scores from 0 to 1 that need no classifier: `sensor_fault` and `anomaly`."""
    estimates: Mapping[str, float | None] = field(default_factory=dict)
    kind: str = "slow"
    """An extractor may look on several time scales; the newest window of each kind counts."""
    urgent: bool = False
    """Two sure scores in a row, in windows like this, raise an alarm without the hold-off."""
    leaning_windows: Mapping[str, int] = field(default_factory=dict)
    """For a fault whose evidence builds up: how many windows, up to this one, have measured it
    since it became likelier than not. Once a score is sure, they count as if they had been too."""


@dataclass(frozen=True, slots=True)
class Contract:
    """The features that an extractor makes and a classifier takes. They must be equal."""

    name: str
    version: int
    shape: tuple[int, ...]


class Quantity(msgspec.Struct, frozen=True):
    """A learned value; None where the data did not determine it."""

    value: float | None
    unit: str
    uncertainty: float | None = None


class LaneBaseline(msgspec.Struct, frozen=True):
    """What an extractor learned about a healthy motor."""

    data: Json
    """The extractor's own, in physical terms, so that it outlives a change of model."""
    quantities: dict[str, Quantity] = {}
    not_assessable: dict[str, str] = {}
    """Faults that data of this kind cannot show, each with what it would need."""
    warnings: list[str] = []
    """Why the baseline is suspect."""


@dataclass(frozen=True, slots=True)
class MotorFacts:
    """What the user stated about a motor."""

    pole_pairs: int | None = None
    warm: bool = False
    """It is at its working temperature while it is learned."""


@dataclass(frozen=True, slots=True)
class Image:
    """A labelled picture for people: `values[row, column]` lies at `y[row]`, `x[column]`."""

    title: str
    values: FloatArray
    unit: str
    x: FloatArray
    x_label: str
    y: FloatArray
    y_label: str


class Learner(ABC):
    """Learns one healthy motor. Blocks are as for `Watcher.feed`."""

    @abstractmethod
    def feed(self, block: Block) -> None: ...

    @property
    @abstractmethod
    def running_s(self) -> float:
        """How much of the signal so far is fit to learn from."""

    @abstractmethod
    def finish(self) -> LaneBaseline:
        """Raise `InputError` if the signal so far is not enough."""


class Watcher(ABC):
    """Turns one motor's samples into windows, against its baseline."""

    @abstractmethod
    def feed(self, block: Block) -> Sequence[Window]:
        """Take the next samples. The result must not depend on how they were cut into blocks.

        Time never runs backward, the layout's required channels are finite, and `block.gap`
        marks every break.
        """

    def flush(self) -> Sequence[Window]:
        """The windows still held back, at the end of a recording."""
        return ()

    def save(self) -> Json:
        """The evidence that should survive a restart."""
        return {}

    def restore(self, saved: Json) -> None:  # noqa: B027
        """Take back what `save` gave."""

    def images(self) -> Sequence[Image]:
        """The newest features as pictures."""
        return ()

    def notes(self) -> Sequence[str]:
        """What limits the diagnosis for now, for the motor's status."""
        return ()


class Extractor(ABC):
    """Shared by all motors; what belongs to one lives in its learner or watcher."""

    contract: Contract

    @abstractmethod
    def learner(self, facts: MotorFacts, extend: LaneBaseline | None) -> Learner:
        """Start a baseline, or widen `extend`."""

    @abstractmethod
    def watcher(self, baseline: LaneBaseline) -> Watcher:
        """Raise `InputError` if the baseline is damaged or of a newer format."""


class Classifier(ABC):
    """Shared by all motors; keeps nothing between calls."""

    contract: Contract
    labels: tuple[str, ...]
    model: str
    """Identifies the model in alerts."""
    needs: Mapping[str, Sequence[str]] = MappingProxyType({})
    """Labels that the extractor does not know, each with the faults whose evidence it rests on.

    Such a label is not assessed whenever one of those faults is not.
    """

    @abstractmethod
    def classify(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """Scores from 0 to 1, `[window, label]`, for features `[window, *contract.shape]`."""
