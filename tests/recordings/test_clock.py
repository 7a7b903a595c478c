import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxwatch.errors import InputError
from fluxwatch.recording import Recording
from fluxwatch.recording import content as file_content


@pytest.fixture(params=[50_000, file_content.PIECE_BYTES], ids=["in pieces", "at once"])
def read(request, tmp_path, monkeypatch):
    """Gives the times read from a file with these stamps, and the rows that follow a gap."""
    monkeypatch.setattr(file_content, "PIECE_BYTES", request.param)
    return lambda stamps: read_stamps(tmp_path / "t.csv", stamps)


def read_stamps(path, stamps):
    path.write_text("t,n\n" + "".join(f"{t:.9f},{n}\n" for n, t in enumerate(stamps)))
    blocks = list(Recording(path, channels=["n"]))
    t = np.concatenate([block.t for block in blocks])
    assert (np.diff(t) > 0).all()
    return t, [int(block.channels["n"][0]) for block in blocks if block.gap]


@pytest.mark.parametrize(
    ("rate_hz", "resolution_s"),
    [(4000, 1e-3), (20_000, 1e-3), (2500, 1e-3), (1333.3, 1e-3), (800, 1e-3), (300, 1e-3), (11, 1)],
)
@pytest.mark.parametrize("rounding", [np.round, np.floor])
def test_rounded_stamps_of_a_steady_clock_are_spaced_evenly(read, rate_hz, resolution_s, rounding):
    true = 12.34567 + np.arange(12_000) / rate_hz
    t, gaps = read(rounding(true / resolution_s) * resolution_s)
    assert abs(t - true).max() < 1.01 * resolution_s
    np.testing.assert_allclose(np.diff(t), 1 / rate_hz, rtol=0.01)
    assert not gaps


def test_a_pause_in_rounded_stamps_stays_one_long_step(read):
    true = np.delete(np.arange(12_000) / 4000, np.s_[5002:5043])
    steps = np.diff(read(true.round(3))[0])
    assert steps[5001] == pytest.approx(42 / 4000, abs=1e-3)
    np.testing.assert_allclose(np.delete(steps, 5001), 1 / 4000, rtol=0.01)


def test_irregular_stamps_and_lost_rows_are_left_alone(read):
    random = np.random.default_rng(1)
    irregular = np.cumsum(random.integers(40, 140, 6000)) / 1000
    lossy = np.flatnonzero(random.random(9000) > 0.1) / 1000
    for stamps in (irregular, lossy):
        np.testing.assert_allclose(read(stamps)[0], stamps, rtol=0, atol=1e-9)


@pytest.mark.parametrize("period_s", [1, 65.536, 2**32 / 1e6, 86_400])
def test_a_wrap_is_no_gap(read, period_s):
    true = period_s - 0.5 + np.arange(9000) / 1000
    t, gaps = read(true.round(6) % period_s)
    np.testing.assert_allclose(t, true, rtol=0, atol=1e-8)
    assert not gaps


def test_a_restart_is_a_gap(read):
    _, gaps = read(np.concatenate([5 + np.arange(4321) / 1000, np.arange(3000) / 1000]))
    assert gaps == [4321]


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.lists(st.sampled_from([0, 0, 0, 1, 1, 1, 1, 2, 3, 50, -1, -30]), min_size=1, max_size=150)
)
def test_time_rises_or_the_file_is_refused(tmp_path_factory, steps):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(file_content, "PIECE_BYTES", 500)
        try:
            read_stamps(path, np.cumsum(steps) / 1000)
        except InputError as error:
            assert "backward" in str(error) or "stands still" in str(error)
