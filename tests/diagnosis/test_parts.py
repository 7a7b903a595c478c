"""Known answers for the numerical parts."""

import numpy as np
import pytest

from fluxwatch.api import Block, Layout
from fluxwatch.diagnosis.stretches import Stretches
from fluxwatch_plugins.extractors.gfrf import image
from fluxwatch_plugins.extractors.gfrf.findings import Report
from fluxwatch_plugins.extractors.gfrf.frontend import FrontEnd
from fluxwatch_plugins.extractors.gfrf.rolling import RollingFit, Tuning
from fluxwatch_plugins.extractors.gfrf.thermal import Heat


def stator_block(t, current, theta):
    channels = {"i_alpha": current.real, "i_beta": current.imag, "theta": theta % (2 * np.pi)}
    channels |= {"u_alpha": np.cos(theta), "u_beta": np.sin(theta), "speed": np.full(len(t), 100.0)}
    return Block("m", t, channels)


@pytest.mark.parametrize("names", [("i_a", "i_b", "i_c"), ("i_a", "i_b")])
def test_balanced_phases_make_a_vector_of_their_amplitude(names):
    angle = np.linspace(0, 6, 50)
    phases = [np.cos(angle - k * 2 * np.pi / 3) for k in range(3)]
    channels = dict(zip(names, phases, strict=False))
    channels |= {
        "u_ab": phases[0] - phases[1],
        "u_bc": phases[1] - phases[2],
        "rpm": angle * 0 + 60,
    }
    block, layout = Block("m", angle, channels), Layout.of(channels)
    assert layout.current(block) == pytest.approx(np.exp(1j * angle))
    assert layout.voltage(block) == pytest.approx(np.exp(1j * angle))
    assert layout.speed(block) == pytest.approx(2 * np.pi)


def test_phasors_separate_the_orders():
    t = np.arange(4000) / 4000
    theta = 800 * t
    current = (
        5j * np.exp(1j * theta) + 0.02 * np.exp(-1j * theta) + 0.01j * np.exp(3j * theta) + 0.3
    )
    block = stator_block(t, current, theta)
    _, phasors = FrontEnd(Layout.of(block.channels), 8).feed(block)
    assert phasors["current"] == pytest.approx(np.tile([5j, 0.02, 0.01j, 0.3], (24, 1)), abs=5e-4)


def test_stretches_mark_holes_and_keep_the_clock_rising():
    t = np.concatenate((np.arange(100), np.arange(150, 250), np.arange(100))) / 1000
    block = stator_block(t, np.ones(300, complex), t)
    block.channels["speed"][40] = np.nan
    cut = Stretches().cut(block, Layout.of(block.channels))
    assert [(len(part), part.gap) for part in cut] == [
        (40, False),
        (59, True),
        (100, True),
        (100, True),
    ]
    assert np.all(np.diff(np.concatenate([part.t for part in cut])) > 0)


def test_each_parameter_marks_its_own_corner_of_the_image():
    def corners(**ratios):
        magnitude = image.draw(np.array([image.Findings(**ratios)]))[0, 0]
        return np.exp(magnitude[[0, 0, -1], [0, -1, -1]] / 5)

    assert corners() == pytest.approx([1, 1, 1])
    assert corners(flux=0.9) == pytest.approx([0.81] * 3)
    assert corners(resistance=1.2) == pytest.approx([1.44, 1.2, 1], rel=0.01)
    assert corners(friction=2) == pytest.approx([2, 1, 1], rel=0.01)


def test_a_meaningless_flux_leaves_the_image_nearly_blank():
    wild = image.Findings(flux=0.45, flux_error=0.4)
    assert np.abs(image.draw(np.array([wild]))[0, 0]).max() < 0.25


@pytest.mark.parametrize(
    ("resistance", "flux", "assessed"),
    [(0.98, 1, True), (1.12, 0.97, False), (1.25, 0.95, True), (1.25, 1, False)],
)
def test_a_vague_resistance_is_assessed_well_off_the_line_if_the_flux_agrees(
    resistance, flux, assessed
):
    report, heat = Report(), Heat(provisional=False, magnets_lagged=False)
    report.add_heat_and_flux(np.array([resistance, flux]), np.diag([0.08, 0.002]) ** 2, heat)
    assert ("overheating" in report.evidence) == assessed


def rolling_fit():
    tuning = Tuning(
        watched=1,
        wander=np.array([1e-4]),
        shifts=np.zeros(1),
        per_slice=np.zeros(1),
        plain_step=np.array([np.inf]),
        with_step=np.ones(1),
        good_enough=np.array([0.01]),
        slices=10,
        slices_after_change=2,
        excess=1.0,
    )
    return RollingFit(np.full((1, 1, 1), 100.0), tuning)


def feed(fit, seconds, truth, strength, rng):
    for second in seconds:
        columns = strength * rng.normal(size=(30, 1))
        estimate = fit.add(
            second, columns, columns[:, 0] * truth + rng.normal(size=30), np.zeros((1, 0)), 1.0
        )
    return estimate


def test_the_window_starts_afresh_at_a_step():
    fit, rng = rolling_fit(), np.random.default_rng(0)
    feed(fit, range(20), 0.0, 20, rng)
    estimate = feed(fit, range(20, 23), 1.0, 20, rng)
    assert estimate.slices == 3
    assert estimate.change[0] == pytest.approx(1.0, abs=0.02)


def test_weak_evidence_builds_up_and_survives_a_restart():
    fit, rng = rolling_fit(), np.random.default_rng(0)
    assert feed(fit, range(10), 0.5, 0.2, rng).covariance[0, 0] > 0.25**2
    feed(fit, range(10, 600), 0.5, 0.2, rng)
    restarted = rolling_fit()
    restarted.restore(fit.save())
    estimate = feed(restarted, range(1), 0.5, 0.2, rng)
    assert estimate.covariance[0, 0] < 0.05**2
    assert estimate.change[0] == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(("cold_windows", "remembered"), [(1, False), (5, True)])
def test_only_a_run_of_cold_estimates_excuses_friction_later(cold_windows, remembered):
    heat = Heat(provisional=False, magnets_lagged=False)
    for resistance in [1.0] * 3 + [0.8] * cold_windows + [1.0] * 5:
        heat.follow(resistance, 0.01, 1.0, cool_magnets=True)
    assert (heat.cold_friction > 2) == remembered


@pytest.mark.parametrize("cool_magnets", [False, True])
def test_a_resistance_that_is_a_little_low_means_cold_only_if_the_flux_agrees(cool_magnets):
    heat = Heat(provisional=False, magnets_lagged=False)
    for _ in range(5):
        heat.follow(0.91, 0.04, 1.0, cool_magnets=cool_magnets)
    assert (heat.cold_friction > 2) == cool_magnets
