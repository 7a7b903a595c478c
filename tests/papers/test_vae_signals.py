import numpy as np
import pytest

from fluxwatch.api import Block, InputError
from fluxwatch_plugins.extractors.vae.signals import four_signals


def span(hertz=125.0, rate_hz=8000, offset=0.0, frame="stator", growth=0.0):
    """20 A of positive and 1 A of negative sequence, at 100 V in phase with the former."""
    t = np.arange(rate_hz // 5) / rate_hz
    rotor = np.exp(2j * np.pi * hertz * t)
    current, voltage = 20j * rotor * (1 + growth * t) + rotor.conj(), 100j * rotor
    theta = np.angle(rotor) + offset
    x, y = ("alpha", "beta") if frame == "stator" else "dq"
    if frame == "rotor":
        current, voltage = current * np.exp(-1j * theta), voltage * np.exp(-1j * theta)
    channels = {f"i_{x}": current.real, f"i_{y}": current.imag, f"u_{x}": voltage.real}
    return Block("m", t, channels | {f"u_{y}": voltage.imag, "theta": theta, "speed": 150 + 0 * t})


def test_known_sequences_and_torque_come_out():
    phase_a, phase_b, torque, negative = four_signals(span()).image
    angles = np.arange(16) * np.pi / 8
    assert np.abs(phase_a - 20 * np.cos(angles)).max() < 1.01
    assert np.abs(phase_b - 20 * np.cos(angles - 2 * np.pi / 3)).max() < 1.01
    assert torque.mean() == pytest.approx(1.5 * 100 * 20 / 150, rel=1e-3)
    np.testing.assert_allclose(negative, 1, atol=0.01)  # linear interpolation loses a little


@pytest.mark.parametrize("frame", ["stator", "rotor"])
def test_neither_the_frame_nor_an_angle_offset_changes_the_image(frame):
    shifted = four_signals(span(offset=1.0, frame=frame))
    np.testing.assert_allclose(shifted.image, four_signals(span()).image, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"hertz": 0.0}, "did not turn"),
        ({"hertz": 60.0}, "did not turn"),
        ({"hertz": -125.0}, "did not turn"),
        ({"rate_hz": 1000}, "samples arrive"),
        ({"growth": 5.0}, "changing"),
    ],
)
def test_a_span_that_cannot_be_shown_gives_the_reason(change, reason):
    assert reason in four_signals(span(**change))


def test_data_without_an_angle_are_refused():
    block = span()
    del block.channels["theta"]
    with pytest.raises(InputError, match="theta"):
        four_signals(block)
