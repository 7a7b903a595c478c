"""Turns windows of two channels into images of |H2|."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import (
    CHANNEL_UNITS,
    MOTOR_FAULTS,
    Block,
    Contract,
    Evidence,
    Extractor,
    FloatArray,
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
from fluxwatch_plugins.extractors.vsslms.settings import VsslmsSettings
from fluxwatch_plugins.extractors.vsslms.volterra import FitError, identify

SIDE = 28
FREQUENCIES = np.fft.fftshift(np.fft.fftfreq(SIDE))
"""Of the image's rows and columns, in cycles per sample."""

_RATE_TOLERANCE = 0.02
_LEAST_EXCITATION = 0.25
"""Of the input's rms while the motor was learned."""


class VsslmsExtractor(Extractor):
    def __init__(self, settings: VsslmsSettings) -> None:
        self.settings = settings
        # Each setting changes the image, so a model made for other settings must be refused.
        stated = ", ".join(f"{k}={v}" for k, v in msgspec.structs.asdict(settings).items())
        self.contract = Contract(f"vsslms ({stated})", 1, (1, SIDE, SIDE))
        self.unit = f"{CHANNEL_UNITS[settings.output]} per ({CHANNEL_UNITS[settings.input]})²"

    def image(self, u: FloatArray, y: FloatArray) -> NDArray[np.float32]:
        """|H2| in `unit`, from one window of input and output, or `FitError`."""
        if self.settings.periodic:
            # LMS ends where its last samples led it, so every window must end at the same phase.
            peak = int(u.argmax())
            u, y = np.roll(u, -peak), np.roll(y, -peak)
        h2 = identify(u, y, self.settings.taps).second_order(FREQUENCIES)
        return np.abs(h2).astype(np.float32)[None]

    def signals(self, span: Block) -> tuple[FloatArray, FloatArray]:
        """The input and the output, or `InputError` if the data are not what the settings say."""
        settings = self.settings
        for name in (settings.input, settings.output):
            if name not in span.channels:
                raise InputError(
                    f"extractor vsslms: the data has no {name}; "
                    f"set input and output to two of {', '.join(span.channels)}"
                )
        rate_hz = len(span) / settings.window_seconds
        if abs(rate_hz / settings.rate_hz - 1) > _RATE_TOLERANCE:
            raise InputError(
                f"extractor vsslms: the data come at {rate_hz:.4g} Hz, but rate_hz is "
                f"{settings.rate_hz:g}; set it, and use a model made for that rate"
            )
        return span.channels[settings.input], span.channels[settings.output]

    def learner(self, facts: MotorFacts, extend: LaneBaseline | None) -> Learner:
        def measure(span: Block) -> dict[str, float] | str:
            u, y = self.signals(span)
            try:
                return {"probe_rms": float(u.std()), "h2_peak": float(self.image(u, y).max())}
            except FitError as error:
                return str(error)

        units = {"probe_rms": CHANNEL_UNITS[self.settings.input], "h2_peak": self.unit}
        return MeanLearner("vsslms", self.settings.window_seconds, measure, units, extend)

    def watcher(self, baseline: LaneBaseline) -> Watcher:
        return _Watcher(self, learned_means("vsslms", baseline, ("probe_rms", "h2_peak")))


class _Watcher(Watcher):
    def __init__(self, extractor: VsslmsExtractor, healthy: dict[str, float]) -> None:
        self._extractor, self._healthy = extractor, healthy
        self._spans = Spans(extractor.settings.window_seconds)
        self._newest: NDArray[np.float32] | None = None

    def feed(self, block: Block) -> list[Window]:
        return [self._window(span) for span in self._spans.feed(block)]

    def _window(self, span: Block) -> Window:
        time, span_s = float(span.t[-1]), self._extractor.settings.window_seconds
        u, y = self._extractor.signals(span)
        try:
            if u.std() < _LEAST_EXCITATION * self._healthy["probe_rms"]:
                raise FitError("too little excitation: the probe is far weaker than when learned")
            self._newest = self._extractor.image(u, y)
        except FitError as error:
            reasons = dict.fromkeys(MOTOR_FAULTS, str(error))
            return Window(time, span_s, span_s, None, not_assessed=reasons)
        ratio = float(self._newest.max()) / self._healthy["h2_peak"]
        evidence = Evidence(f"the peak of the second-order response is x{ratio:.2f} its baseline")
        return Window(time, span_s, span_s, self._newest, dict.fromkeys(MOTOR_FAULTS, evidence))

    def images(self) -> list[Image]:
        if self._newest is None:
            return []
        hertz = FREQUENCIES * self._extractor.settings.rate_hz
        values, unit = self._newest[0].astype(float), self._extractor.unit
        return [Image("|H2| by VSSLMS", values, unit, hertz, "f2 (Hz)", hertz, "f1 (Hz)")]
