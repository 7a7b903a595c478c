import math

import numpy as np
import pytest

from fluxwatch.inspection import inspect_signals
from fluxwatch.signals import Block

POLE_PAIRS = 4
FRAMES = {
    "dq": "i_d i_q u_d u_q speed",
    "dq and theta": "i_d i_q u_d u_q speed theta",
    "alpha beta": "i_alpha i_beta u_alpha u_beta speed theta",
    "abc": "i_a i_b i_c u_a u_b u_c speed theta",
    "line to line": "i_a i_b u_ab u_bc rpm",
    "magnitudes": "i_rms u_rms rpm",
}


def drive(frame, rate_hz=5000, seconds=4.0, swing=0.5):
    """A healthy motor under load, from its steady-state equations, with sensor noise."""
    t = np.arange(int(rate_hz * seconds)) / rate_hz
    speed = 150 * (1 + swing * np.sin(3 * t))
    theta = POLE_PAIRS * 150 * (t - swing * np.cos(3 * t) / 3)
    i_dq = 1j * (3 + 4 * swing * np.cos(3 * t))
    u_dq = 0.5 * i_dq + 1j * POLE_PAIRS * speed * (0.002 * i_dq + 0.05)
    signals = {"speed": speed, "rpm": speed * 60 / math.tau}
    for letter, rotor in (("i", i_dq), ("u", u_dq)):
        stator = rotor * np.exp(1j * theta)
        a, b, c = ((stator * np.exp(-1j * k * math.tau / 3)).real for k in range(3))
        parts = {"d": rotor.real, "q": rotor.imag, "alpha": stator.real, "beta": stator.imag}
        parts |= {"a": a, "b": b, "c": c, "ab": a - b, "bc": b - c, "rms": abs(rotor) / 2**0.5}
        signals |= {f"{letter}_{name}": values for name, values in parts.items()}
    random = np.random.default_rng(0)
    signals = {name: values + random.normal(0, 0.03, len(t)) for name, values in signals.items()}
    signals["theta"] = theta % math.tau
    return {"t": t, **{name: signals[name] for name in FRAMES[frame].split()}}


def inspect(signals):
    channels = dict(signals)
    return inspect_signals([Block("m", channels.pop("t"), channels)])


def scaled(factor, *names):
    return lambda signals: {name: signals[name] * factor for name in names}


def swapped(*pairs):
    names = [pair.split() for pair in pairs]
    return lambda signals: {a: signals[b] for pair in names for a, b in (pair, pair[::-1])}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("rate_hz", [10, 70, 110, 150, 500, 5000])
@pytest.mark.parametrize("swing", [0, 0.5, 1.5])
def test_a_healthy_drive_raises_no_warning_even_when_aliased(frame, rate_hz, swing):
    assert inspect(drive(frame, rate_hz, 20 if rate_hz < 500 else 3, swing)).warnings == []


MISTAKES = [
    ("abc", swapped("i_b i_c"), "currents look swapped"),
    ("abc", swapped("u_a u_b"), "voltages look swapped"),
    ("abc", swapped("i_b i_c", "u_b u_c"), "b and c look swapped"),
    ("abc", scaled(-1, "i_b"), "sign of i_b"),
    ("abc", scaled(2, "u_c"), "u_c is 2 times"),
    ("abc", scaled(-1, "i_a", "i_b", "i_c"), "current's sign looks reversed"),
    ("abc", scaled(-1, "speed"), "speed=speed*-1"),
    ("abc", scaled(-1, "theta"), "theta=theta*-1"),
    ("abc", scaled(60 / math.tau, "speed"), "rpm=speed"),
    ("abc", scaled(1 / math.tau, "speed"), "turns per second"),
    ("abc", scaled(360 / math.tau, "theta"), "degrees"),
    ("abc", scaled(1 / math.tau, "theta"), "theta wraps after"),
    ("abc", scaled(1000, "t"), "milliseconds"),
    ("abc", scaled(1.6, "t"), "no whole number"),
    ("abc", scaled(0, "i_c"), "i_c is stuck"),
    ("abc", scaled(0, "theta"), "theta is stuck"),
    ("abc", lambda s: drive("abc", swing=0) | {"speed": s["t"] * 0}, "while the field turns"),
    ("abc", lambda s: {"theta": np.unwrap(s["theta"]) / 4 % math.tau}, "theta=theta*4"),
    ("abc", lambda s: {"i_a": s["i_a"].clip(-4, 4)}, "i_a is clipped at 4"),
    ("line to line", scaled(-1, "i_b"), "round rotating field"),
    ("line to line", scaled(math.tau / 60, "rpm"), "speed=rpm"),
    ("dq and theta", scaled(60 / math.tau, "speed"), "rpm=speed"),
    ("dq", scaled(1000, "i_d", "i_q"), "mA"),
    ("dq", scaled(1000, "u_d", "u_q"), "mV"),
    ("dq", scaled(-1, "i_d", "i_q"), "current's sign looks reversed"),
    ("dq", scaled(-1, "speed"), "opposite signs"),
    ("dq", swapped("i_d i_q", "u_d u_q"), "d and q look swapped"),
    ("dq", swapped("i_d i_q"), "look swapped"),
    ("dq", lambda s: {"temperature": s["t"] * 0 - 99}, "temperature reads -99"),
    ("dq", lambda s: {n: v[::2].repeat(2) for n, v in s.items() if n != "t"}, "repeat"),
    ("dq", lambda s: {"i_d": np.where(s["t"] < 2, np.nan, s["i_d"])}, "50% of the samples"),
]


@pytest.mark.parametrize(("frame", "mistake", "words"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_each_mistake_gets_one_warning_that_names_it(frame, mistake, words):
    signals = drive(frame)
    (warning,) = inspect(signals | mistake(signals)).warnings
    assert words in warning


def test_rate_jitter_losses_and_pole_pairs():
    signals = drive("abc")
    signals["t"] += np.random.default_rng(1).normal(0, 2e-6, len(signals["t"]))
    lost = [100, *range(5000, 5050)]
    found = inspect({name: np.delete(values, lost) for name, values in signals.items()})
    assert found.rate_hz == pytest.approx(5000, rel=1e-4)
    assert found.jitter_s == pytest.approx(2e-6 * 2**0.5, rel=0.05)
    assert (found.gaps, found.lost_samples, found.pole_pairs) == (2, 51, POLE_PAIRS)


def test_a_few_wild_values_raise_no_warning():
    signals = drive("abc")
    for offset, name in enumerate(FRAMES["abc"].split()):
        signals[name][offset * 70 :: 4000] = 9000
    assert inspect(signals).warnings == []


@pytest.mark.parametrize("count", [0, 1, 2, 300])
def test_standstill_and_scraps_raise_no_warning(count):
    signals = {name: np.zeros(count) for name in FRAMES["abc"].split()}
    found = inspect({"t": np.arange(count) / 100, **signals})
    assert (found.samples, found.warnings) == (count, [])
