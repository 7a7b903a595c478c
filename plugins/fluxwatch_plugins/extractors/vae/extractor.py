"""Runs an exported encoder on windows of the four signals."""

from pathlib import Path

import msgspec
import numpy as np

from fluxwatch.api import (
    INTER_TURN_SHORT,
    Block,
    Contract,
    Evidence,
    Extractor,
    Image,
    InputError,
    LaneBaseline,
    Learner,
    MotorFacts,
    Watcher,
    Window,
)
from fluxwatch_plugins.extractors.span_baseline import MeanLearner, learned_means
from fluxwatch_plugins.extractors.spans import Spans
from fluxwatch_plugins.extractors.vae.signals import (
    CYCLES,
    POINTS,
    SIGNALS,
    SIGNALS_CONTRACT,
    UNITS,
    Signals,
    four_signals,
)
from fluxwatch_plugins.onnx_model import OnnxModel

_UNBALANCE = "negative_sequence"
_MARGIN = 1.15


class TrainedRange(msgspec.Struct, frozen=True):
    """Where the motor ran for an encoder's training; part of `training` in its model card."""

    current_a: tuple[float, float]
    speed_rad_s: tuple[float, float]


class VaeExtractor(Extractor):
    def __init__(self, encoder: Path, window_s: float) -> None:
        self.encoder, self.window_s = OnnxModel(encoder), window_s
        card = self.encoder.card
        refusal = InputError(
            f"{encoder}: not an encoder of the vae extractor's signals; "
            "`trainer reproduce vae-wgan` makes one"
        )
        if card.contract != SIGNALS_CONTRACT:
            raise refusal
        try:
            self._range = msgspec.convert(card.training, TrainedRange)
        except msgspec.ValidationError:
            raise refusal from None
        # Latent features mean something only to a classifier trained on this very encoder.
        self.contract = Contract(f"vae ({self.encoder.identity})", 1, (len(card.labels),))

    def signals(self, span: Block) -> Signals | str:
        """The encoder's input, or why this span cannot be judged."""
        signals = four_signals(span)
        if isinstance(signals, str):
            return signals
        for name, value, (low, high), unit in (
            ("current", signals.current_a, self._range.current_a, "A"),
            ("speed", signals.speed_rad_s, self._range.speed_rad_s, "rad/s"),
        ):
            if not low / _MARGIN <= value <= high * _MARGIN:
                return (
                    f"the {name} is outside the encoder's training, {low:.3g} to {high:.3g} {unit}"
                )
        return signals

    def learner(self, facts: MotorFacts, extend: LaneBaseline | None) -> Learner:
        def measure(span: Block) -> dict[str, float] | str:
            signals = self.signals(span)
            return (
                signals if isinstance(signals, str) else {_UNBALANCE: signals.negative_sequence_a}
            )

        return MeanLearner("vae", self.window_s, measure, {_UNBALANCE: "A"}, extend)

    def watcher(self, baseline: LaneBaseline) -> Watcher:
        return _Watcher(self, learned_means("vae", baseline, [_UNBALANCE])[_UNBALANCE])


class _Watcher(Watcher):
    def __init__(self, extractor: VaeExtractor, healthy_unbalance_a: float) -> None:
        self._extractor, self._healthy_unbalance_a = extractor, healthy_unbalance_a
        self._spans = Spans(extractor.window_s)
        self._newest: Signals | None = None

    def feed(self, block: Block) -> list[Window]:
        return [self._window(span) for span in self._spans.feed(block)]

    def _window(self, span: Block) -> Window:
        time, span_s = float(span.t[-1]), self._extractor.window_s
        signals = self._extractor.signals(span)
        if isinstance(signals, str):
            return Window(time, span_s, span_s, None, not_assessed={INTER_TURN_SHORT: signals})
        self._newest = signals
        evidence = Evidence(
            f"negative-sequence current {signals.negative_sequence_a:.2g} A, "
            f"against {self._healthy_unbalance_a:.2g} A in the baseline"
        )
        features = self._extractor.encoder.run(signals.image[None])[0]
        return Window(time, span_s, span_s, features, {INTER_TURN_SHORT: evidence})

    def images(self) -> list[Image]:
        if self._newest is None:
            return []
        angles, cycles = np.arange(POINTS) * 360 / POINTS, np.arange(CYCLES, dtype=float)
        return [
            Image(name, values.astype(float), unit, angles, "electrical angle (°)", cycles, "cycle")
            for name, unit, values in zip(SIGNALS, UNITS, self._newest.image, strict=True)
        ]
