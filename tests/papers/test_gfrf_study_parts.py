import gzip

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from fluxwatch.api import InputError
from fluxwatch_trainer.studies.gfrf_cnn import circuit
from fluxwatch_trainer.studies.gfrf_cnn.closed_form import TABLE_1, TABLE_2, table_2
from fluxwatch_trainer.studies.gfrf_cnn.cnn import paper_cnn
from fluxwatch_trainer.studies.gfrf_cnn.identified import Condition
from fluxwatch_trainer.studies.gfrf_cnn.modulating import fit_motor
from fluxwatch_trainer.studies.gfrf_cnn.motor import draw_probes, simulate, with_noise
from fluxwatch_trainer.studies.stages import Stages


def test_the_closed_form_gives_the_papers_table_2():
    np.testing.assert_allclose(table_2(), TABLE_2, atol=2e-4, rtol=0)


def test_the_network_has_the_papers_layers():
    shapes = [tuple(layer.weight.shape) for layer in paper_cnn() if hasattr(layer, "weight")]
    assert shapes == [(36, 1, 5, 5), (66, 36, 5, 5), (240, 66, 5, 5), (86, 240), (4, 86)]


def test_the_simulation_agrees_with_another_solver():
    runs = simulate(TABLE_1, draw_probes(4, 0.1, np.random.default_rng(0)))
    t = np.arange(100) / 5000
    ours = np.array([runs[name][0, : len(t)] for name in ("i_d", "i_q", "speed")])

    def equation_11(time, state):
        d, q, w = state
        u = np.interp(time, t, runs["u_q"][0, : len(t)])
        return (
            -5 / 0.005 * d + 4 * w * q,
            -4 * w * d + (u - 5 * q - 0.186 * 4 * w) / 0.005,
            (1.5 * 0.186 * 4 * q - 3e-5 * w - 3) / 1.5e-6,
        )

    reference = solve_ivp(equation_11, t[[0, -1]], ours[:, 0], t_eval=t, rtol=1e-8, atol=1e-8)
    np.testing.assert_allclose(ours, reference.y, rtol=2e-4)


def test_probe_and_noise_have_their_stated_levels():
    rng = np.random.default_rng(0)
    probes = draw_probes(2, 2.0, rng)
    assert (probes[0].mean(), probes[0].std()) == pytest.approx((120, 30))
    added = with_noise({"u_q": probes}, 40.0, rng)["u_q"] - probes
    assert added.std() == pytest.approx(np.hypot(120, 30) / 100, rel=0.03)


def test_modulating_functions_recover_the_parameters_from_noisy_signals():
    runs = Condition(60.0, 2.0, repeated_probe=False).record(TABLE_1, np.random.default_rng(0))
    for motor, signals in enumerate(zip(*runs.values(), strict=True)):
        fit = fit_motor(*signals)
        assert fit.resistance_ohm == pytest.approx(TABLE_1.resistance_ohm[motor], rel=0.015)
        assert fit.flux_wb == pytest.approx(TABLE_1.flux_wb[motor], rel=0.005)
        assert fit.friction_nm_s == pytest.approx(TABLE_1.friction_nm_s[motor], abs=3e-6)


def test_a_stage_is_computed_again_only_when_its_settings_change(tmp_path):
    computed = []

    def compute():
        computed.append(1)
        return {"count": np.array(len(computed))}

    counts = [Stages(tmp_path, print).run("a", size, compute)["count"] for size in (1, 1, 2, 1)]
    assert counts == [1, 1, 2, 1]


def test_the_circuit_is_tested_on_rows_that_the_fit_never_saw(tmp_path, monkeypatch):
    monkeypatch.setattr(circuit, "FITTED_ROWS", 5000)
    monkeypatch.setattr(circuit, "_TAPS", (2, 8))
    u = np.random.default_rng(0).standard_normal(6000)
    y = np.convolve(u, [0, 1, 0, 0, 0.3])[: len(u)] + 0.1 * u**2
    y[5000:] += 0.25
    with gzip.open(tmp_path / "c.csv.gz", "wt") as file:
        np.savetxt(file, np.column_stack([u, y]), delimiter=",", header="u,y", comments="")
    fit = circuit.fit_circuit(tmp_path / "c.csv.gz")
    assert (fit.taps, fit.test_rows) == (8, 1000)
    assert fit.test_rmse_v == pytest.approx(0.25, abs=1e-3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("u,x\n1,2\n", "no column y"),
        ("u,y\n1,2\n", "only 1 rows"),
        ("u,y\n1,2\n1,\n1,2\n", "row 2"),
    ],
)
def test_another_file_is_no_circuit(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(circuit, "FITTED_ROWS", 2)
    (tmp_path / "c.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        circuit.fit_circuit(tmp_path / "c.csv")
