"""What the network is shown: the plant's windows, and simulated ones lest it forget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import torch

from fluxwatch.api import MOTOR_FAULTS, FloatArray
from fluxwatch_plugins.extractors.gfrf.image import Findings
from fluxwatch_plugins.extractors.gfrf.thermal import Heat
from fluxwatch_trainer.dataset import Windows
from fluxwatch_trainer.fitting import Examples
from fluxwatch_trainer.network import FaultNet
from fluxwatch_trainer.plant.signs import ELECTRICAL, ERRORS, VALUES, Signs
from fluxwatch_trainer.plant.windows import Flags, PlantWindows
from fluxwatch_trainer.shipped import images_of

ENOUGH = 600
"""A fault with fewer windows than this is scarce, and is expanded to this many."""
_MOST = 2000
"""Of each kind of window; more of the same would only take time."""
_BLINDED = 200
_BUILT_IN = len(MOTOR_FAULTS)
_RESISTANCE, _WARM_UP, _HOT_FLUX = map(
    Findings._fields.index, ("resistance", "warm_up", "hot_flux")
)


class Remedy(StrEnum):
    """For a scarce fault."""

    NONE = "no help"
    WEIGHTS = "class weights"
    COPIES = "oversampling"
    GRAFTS = "grafting"
    GENERATED = "VAE-WGAN"


@dataclass(frozen=True, slots=True)
class Generated:
    """Images that the VAE-WGAN made, each with the fault that it shows."""

    images: torch.Tensor
    faults: Sequence[str]


class Lessons:
    """Built-in faults keep the shipped model's scores, unless the plant's labels know better."""

    def __init__(
        self,
        teacher: FaultNet,
        windows: PlantWindows,
        signs: Sequence[Signs],
        replay: Windows,
        seed: int,
    ) -> None:
        self._teacher, self._windows, self._signs, self._seed = teacher, windows, signs, seed
        self._labels = windows.present.shape[1]
        rng = np.random.default_rng(seed)
        healthy = windows.where(windows.healthy)
        slow, fast = np.flatnonzero(~healthy.fast), np.flatnonzero(healthy.fast)
        chosen = np.concatenate((_draw(rng, slow, ENOUGH, _MOST), _draw(rng, fast, 0, ENOUGH)))
        self._healthy = healthy.where(chosen)
        self._replay = replay.where(~replay.fast | (rng.random(len(replay)) < 0.3))
        self._common = Examples.joined(
            self._labelled(self._healthy),
            self._simulated(self._replay),
            self._rescaled(replay, rng),
            self._simulated(as_seen_by(healthy, replay, rng)),
            *(self._blinded(sign, rng) for sign in signs if sign.new),
        )

    def examples(self, remedy: Remedy, generated: Generated | None = None) -> Examples:
        rng, parts = np.random.default_rng(self._seed), [self._common]
        for sign in self._signs:
            shown = fault_windows(sign, self._windows)
            real = shown.where(_draw(rng, np.arange(len(shown)), 0, _MOST))
            examples, lacking = self._labelled(real), max(ENOUGH - len(real), 0)
            copies = torch.from_numpy(rng.integers(len(real), size=lacking))
            if remedy is Remedy.WEIGHTS:
                examples.weights[:, sign.column] *= 1 + lacking / len(real)
            parts.append(examples)
            if remedy is Remedy.COPIES:
                parts.append(examples.rows(copies))
            elif remedy is not Remedy.NONE and remedy is not Remedy.WEIGHTS and lacking:
                # The real windows keep a quarter of the say.
                copied, made = copies.tensor_split([lacking // 4])
                parts.append(examples.rows(copied))
                if generated and remedy is Remedy.GENERATED:
                    own = torch.tensor([fault == sign.label for fault in generated.faults])
                    parts.append(self._positive(generated.images[own][: len(made)], sign))
                else:
                    grafts = self._grafts(real.findings[made.numpy()], sign, rng)
                    parts.append(self._positive(images_of(grafts), sign))
        return Examples.joined(*parts)

    def _taught(self, images: torch.Tensor) -> Examples:
        """The teacher's scores, and none of the new faults."""
        targets = torch.zeros(len(images), self._labels)
        with torch.no_grad():
            targets[:, :_BUILT_IN] = self._teacher(images)
        return Examples(images, targets, torch.ones_like(targets))

    def _positive(self, images: torch.Tensor, sign: Signs) -> Examples:
        examples = self._taught(images)
        examples.weights[:, _BUILT_IN:] = 0
        examples.targets[:, sign.column] = examples.weights[:, sign.column] = 1
        return examples

    def _labelled(self, windows: PlantWindows) -> Examples:
        examples = self._taught(images_of(windows.findings))
        examples.targets[:, :_BUILT_IN][_mask(windows.assessed & windows.healthy[:, None])] = 0
        for sign in self._signs:
            shown = sign.shown_by(windows)
            examples.targets[_mask(shown), sign.column] = 1
            if sign.new:
                unsure = ~windows.healthy & ~shown & sign.resembled_by(windows.findings)
                examples.weights[_mask(unsure), sign.column] = 0
        return examples

    def _simulated(self, windows: Windows) -> Examples:
        examples = self._taught(images_of(windows.findings))
        for sign in self._signs:
            if sign.new:
                # Where built-in faults look like the new one, either answer is right.
                examples.weights[_mask(mimics(sign, windows)), sign.column] = 0
        return examples

    def _rescaled(self, replay: Windows, rng: np.random.Generator) -> Examples:
        """Simulated windows with their changes scaled, to hold the scores between them too."""
        findings = rng.choice(replay.findings, _MOST)
        usual = np.array(Findings())[VALUES]
        changes = (findings[:, VALUES] - usual) * rng.lognormal(0, 0.5, (_MOST, len(VALUES)))
        findings[:, VALUES] = usual + changes
        findings[:, ERRORS[-1]] *= rng.lognormal(0, 0.7, _MOST)
        examples = self._taught(images_of(findings))
        examples.weights[:, _BUILT_IN:] = 0
        return examples

    def _blinded(self, sign: Signs, rng: np.random.Generator) -> Examples:
        """The fault's windows with one of its quantities unmeasured: they must not raise it."""
        findings = rng.choice(fault_windows(sign, self._windows).findings, _BLINDED)
        rows, lost = np.arange(_BLINDED), rng.choice(np.flatnonzero(sign.moved), _BLINDED)
        unknown = np.array(Findings())
        findings[rows, ERRORS[lost]] = unknown[ERRORS[lost]] * rng.uniform(0.7, 1.2, _BLINDED)
        findings[rows[::2], VALUES[lost[::2]]] = unknown[VALUES[lost[::2]]]
        examples = self._taught(images_of(findings))
        examples.weights[:, _BUILT_IN:] = 0
        examples.weights[:, sign.column] = 1
        return examples

    def _grafts(self, faulty: FloatArray, sign: Signs, rng: np.random.Generator) -> FloatArray:
        """Healthy windows, the plant's and simulated ones, given a faulty window's change."""
        replay = self._replay
        sharp = replay.assessed[:, sign.moved].all(axis=1) & ~(replay.fast & sign.new)
        pools = (
            self._healthy.findings[sign.visible_in(self._healthy)],
            replay.findings[sharp & replay.normal.all(axis=1)],
        )
        hosts = np.concatenate([rng.choice(pool, len(faulty)) for pool in pools if len(pool)])
        grafts = rng.permutation(hosts)[: len(faulty)]
        change = (faulty[:, VALUES] - sign.healthy) * rng.uniform(0.85, 1.3, (len(faulty), 1))
        # Resistance and flux go together, since heat ties them.
        carried = sign.moved | (ELECTRICAL & sign.moved[ELECTRICAL].any())
        grafts[:, VALUES[carried]] = (sign.healthy + change)[:, carried]
        if not carried[ELECTRICAL].any():
            return grafts
        return _with_heat(grafts, provisional(grafts) & provisional(faulty))


def fault_windows(sign: Signs, windows: PlantWindows) -> PlantWindows:
    """Those that show the fault, as they look before and after the thermal reference settles.

    The agent's reference may be in another state than the recordings'. Only a change of
    resistance or flux must not count while warming up may still explain it.
    """
    shown = windows.where(sign.shown_by(windows))
    if not sign.new:
        return shown
    other = shown.where(provisional(shown.findings) | ~sign.moved[ELECTRICAL].any())
    flipped = _with_heat(other.findings, ~provisional(other.findings))
    return PlantWindows.joined([shown, replace(other, findings=flipped)])


def provisional(findings: FloatArray) -> Flags:
    return np.asarray(findings[:, _WARM_UP] > 1)


def _with_heat(findings: FloatArray, still_warming: Flags) -> FloatArray:
    findings = findings.copy()
    for row, warming in zip(findings, still_warming.tolist(), strict=True):
        heat = Heat(warming, warming)
        row[_WARM_UP], row[_HOT_FLUX] = heat.warm_up, heat.hot_flux(row[_RESISTANCE])
    return findings


def as_seen_by(healthy: PlantWindows, simulated: Windows, rng: np.random.Generator) -> Windows:
    """Simulated windows with the plant's uncertainties, lest those pass for a sign of its fault."""
    sharp = simulated.where(~simulated.fast & simulated.assessed[:, :-1].all(axis=1))
    slow = healthy.where(~healthy.fast)
    if not len(slow):
        return sharp
    hosts = slow.where(rng.integers(len(slow), size=len(sharp)))
    assessed = sharp.assessed & hosts.assessed
    findings = sharp.findings.copy()
    findings[:, ERRORS] = hosts.findings[:, ERRORS]
    findings[:, VALUES] = np.where(assessed, findings[:, VALUES], hosts.findings[:, VALUES])
    return replace(sharp, findings=findings, assessed=assessed)


def mimics(sign: Signs, simulated: Windows) -> Flags:
    """The simulated windows that are not healthy, and show all that the fault shows."""
    sharp = simulated.assessed[:, sign.moved].all(axis=1) & ~simulated.fast
    abnormal = ~simulated.normal[:, sign.moved].all(axis=1)
    beyond_warm_up = simulated.findings.copy()
    beyond_warm_up[:, _RESISTANCE] /= beyond_warm_up[:, _WARM_UP]
    return np.asarray(sharp & abnormal & sign.resembled_by(beyond_warm_up))


def _draw(rng: np.random.Generator, rows: np.ndarray, least: int, most: int) -> np.ndarray:
    """`rows` in random order, repeated or cut so that their number lies within the bounds."""
    return np.resize(rng.permutation(rows), min(max(len(rows), least), most) if len(rows) else 0)


def _mask(flags: Flags) -> torch.Tensor:
    return torch.from_numpy(flags)
