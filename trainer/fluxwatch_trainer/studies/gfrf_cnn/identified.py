"""The paper's task with its spectra identified from signals, as sensors would give them."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import FloatArray
from fluxwatch_plugins.extractors.gfrf.response import MotorParameters
from fluxwatch_plugins.extractors.vsslms.extractor import VsslmsExtractor
from fluxwatch_plugins.extractors.vsslms.settings import VsslmsSettings
from fluxwatch_trainer.studies.gfrf_cnn.closed_form import spectra
from fluxwatch_trainer.studies.gfrf_cnn.cnn import SIDE
from fluxwatch_trainer.studies.gfrf_cnn.modulating import fit_motor
from fluxwatch_trainer.studies.gfrf_cnn.motor import (
    RATE_HZ,
    alternating_states,
    draw_motors,
    draw_probes,
    simulate,
    with_noise,
)
from fluxwatch_trainer.studies.stages import Arrays

METHODS = ("gfrf", "vsslms", "spectrum", "time signal")
_RUNS_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class Condition:
    snr_db: float | None
    seconds: float
    repeated_probe: bool

    def __str__(self) -> str:
        noise = "no noise" if self.snr_db is None else f"{self.snr_db:g} dB"
        return f"{noise}, {self.seconds:g} s, {'same' if self.repeated_probe else 'new'} probe"

    @property
    def vsslms(self) -> VsslmsSettings:
        return VsslmsSettings(
            rate_hz=RATE_HZ, window_seconds=self.seconds, periodic=self.repeated_probe
        )

    def record(self, motors: MotorParameters, rng: np.random.Generator) -> dict[str, FloatArray]:
        """One run of each motor, as channels `[motor, sample]`."""
        count = np.size(motors.flux_wb)
        if self.repeated_probe:
            probes = draw_probes(1, self.seconds, np.random.default_rng(0)).repeat(count, axis=0)
        else:
            probes = draw_probes(count, self.seconds, rng)
        return with_noise(simulate(motors, probes), self.snr_db, rng)


def identified_images(condition: Condition, per_state: int) -> Arrays:
    """`states`, and for each of `METHODS` the images that it makes of those same runs."""
    rng = np.random.default_rng(1)
    states = alternating_states(per_state)
    extractor = VsslmsExtractor(condition.vsslms)
    fits, kernels, of_spectrum, of_time = [], [], [], []
    for start in range(0, len(states), _RUNS_AT_ONCE):
        runs = condition.record(draw_motors(states[start : start + _RUNS_AT_ONCE], rng), rng)
        fits += [astuple(fit_motor(*signals)) for signals in zip(*runs.values(), strict=True)]
        kernels += [extractor.image(u, y) for u, y in zip(runs["i_d"], runs["speed"], strict=True)]
        spectrum = np.abs(np.fft.rfft(runs["speed"], norm="forward"))
        # Up to 392 Hz, whatever the length of the run.
        of_spectrum.append(_stacked(spectrum[:, : round(SIDE**2 * condition.seconds / 2)]))
        of_time.append(_stacked(runs["speed"]))
    return {
        "states": states,
        "gfrf": spectra(MotorParameters(*np.transpose(fits))),
        "vsslms": np.array(kernels),
        "spectrum": np.concatenate(of_spectrum),
        "time signal": np.concatenate(of_time),
    }


def _stacked(signals: FloatArray) -> NDArray[np.float32]:
    """Each row averaged down to an image's pixels, then cut and stacked (Figures 6 and 7)."""
    per_pixel = signals.shape[1] // SIDE**2
    grouped = signals[:, : per_pixel * SIDE**2].reshape(-1, 1, SIDE, SIDE, per_pixel)
    return np.asarray(grouped.mean(-1), np.float32)
