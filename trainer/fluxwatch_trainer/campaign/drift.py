"""A fault that grows over 30 days, seen in short stretches, and the forecasts made on the way."""

from dataclasses import dataclass
from pathlib import Path

from fluxwatch.api import DEMAGNETIZATION, OVERHEATING, POOR_LUBRICATION
from fluxwatch.diagnosis.faults import policy_for
from fluxwatch_sim import Fault
from fluxwatch_trainer.campaign.bench import Bench, run
from fluxwatch_trainer.truth import Yardstick

DAYS = 30
_STRETCH_S, _EVERY_S = 10.0, 12 * 3600.0
_FAULTS = (OVERHEATING, DEMAGNETIZATION, POOR_LUBRICATION)


@dataclass(frozen=True, slots=True)
class Drift:
    seed: int
    fault: str
    raised_on_day: dict[str, float]
    forecasts: int
    covered: int
    """Forecasts whose interval held the true time to the critical level."""


def drift_trial(model: Path, seed: int) -> Drift:
    """The fault reaches its default critical level exactly on the last day."""
    bench, name = Bench.of(seed, model), _FAULTS[seed % len(_FAULTS)]
    critical, span_s = policy_for(name).critical or 0.0, DAYS * 86_400.0
    if name == POOR_LUBRICATION:
        share = Yardstick.of(bench.site.scenario.drive, bench.baseline.lanes["gfrf"]).friction_share
        fault = Fault(name, min(1 + (critical - 1) / share, 999), ramp_s=span_s)
    else:
        fault = Fault(name, critical / 100, ramp_s=span_s, magnet_share=0.7)
    conditions = bench.site.at_temperatures(bench.learned_at.winding_c, bench.learned_at.magnet_c)
    simulation, monitor = (
        bench.site.simulate(600, faults=(fault,), conditions=conditions),
        bench.monitor(),
    )
    raised: dict[str, float] = {}
    forecasts = covered = 0
    stretch_s = _STRETCH_S * (1 if bench.site.scenario.telemetry.rate_hz > 100 else 4)
    while simulation.time_s < span_s:
        for change in run(monitor, simulation, stretch_s):
            raised.setdefault(change.fault, change.signal_time / 86_400)
        judged = monitor.verdict().assessed.get(name)
        if judged and judged.forecast:
            hours = (span_s - simulation.time_s) / 3600
            forecasts += 1
            covered += judged.forecast.earliest_hours <= hours <= judged.forecast.latest_hours
        simulation.skip(_EVERY_S - stretch_s)
    return Drift(seed, name, raised, forecasts, covered)
