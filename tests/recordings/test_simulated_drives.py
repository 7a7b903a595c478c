import pytest

from fluxwatch.inspection import inspect_signals
from fluxwatch_sim import DUTIES, Scenario, Simulation, Telemetry, random_drive

LAYOUTS = [
    {"frame": "dq", "theta": False},
    {"frame": "dq", "speed": "erpm"},
    {"frame": "alpha_beta", "voltage": "measured"},
    {"frame": "abc", "speed": "rpm"},
    {"frame": "abc", "i_c": False, "line_voltages": True, "theta": False},
    {"frame": "rms", "theta": False},
]


@pytest.mark.parametrize("duty", DUTIES)
def test_healthy_simulated_drives_raise_no_warning(duty):
    for seed, layout in enumerate(LAYOUTS * 2):
        telemetry = Telemetry(rate_hz=5000 if seed < len(LAYOUTS) else 50, **layout)
        scenario = Scenario(
            random_drive(seed), DUTIES[duty], telemetry, warm=seed % 3 > 0, seed=seed
        )
        assert inspect_signals([Simulation(scenario).advance(4)]).warnings == [], (seed, layout)
