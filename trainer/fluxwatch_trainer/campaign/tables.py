"""The campaign's results as tables of text."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.stats import chi2

from fluxwatch.api import ANOMALY, INTER_TURN_SHORT, MOTOR_FAULTS, SENSOR_FAULT
from fluxwatch_trainer.campaign.campaign import Results
from fluxwatch_trainer.campaign.drift import DAYS
from fluxwatch_trainer.campaign.faults import Trial
from fluxwatch_trainer.campaign.scoring import Rates
from fluxwatch_trainer.population import draw_installation

TARGET_GROUP = "varied duty, 1 kHz or more"
_NAMES = (*MOTOR_FAULTS, SENSOR_FAULT, ANOMALY)
_URGENT_S = 0.15

ItemT = TypeVar("ItemT")


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def tables(results: Results) -> list[Table]:
    makers = (
        _targets,
        _sizes,
        _groups,
        _confusion,
        _false_alerts,
        _shorts,
        _untaught,
        _drifts,
        _rivals,
        _calibration,
    )
    return [make(results) for make in makers]


def _grouped(items: Iterable[ItemT], key: Callable[[ItemT], str]) -> dict[str, list[ItemT]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(sorted(groups.items()))


def _of(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})" if total else "none"


def _outcome(trials: Sequence[Trial]) -> list[object]:
    delays = [max(trial.delays_s.values()) for trial in trials if trial.right]
    missed = [trial for trial in trials if not trial.right]
    wrong = sum(bool(trial.delays_s.keys() - trial.expected - {ANOMALY}) for trial in missed)
    blind = sum(
        bool((trial.expected - trial.delays_s.keys()) & trial.not_assessed) for trial in missed
    )
    timing = (
        [f"{delay:.1f} s" for delay in np.quantile(delays, [0.5, 0.95])] if delays else ["", ""]
    )
    return [_of(len(delays), len(trials)), wrong, blind, *timing]


_OUTCOME = ("Named rightly", "Wrong name", "Not assessed", "Median delay", "95% within")


def _targets(results: Results) -> Table:
    trials = [t for t in results.trials if t.kind == "target" and t.group == TARGET_GROUP]
    groups = _grouped(trials, lambda trial: " + ".join(trial.injected))
    rows = [
        [name, *_outcome(group)]
        for name, group in sorted(groups.items(), key=lambda item: "+" in item[0])
    ]
    note = (
        f"On {TARGET_GROUP}, within 10 s of a step "
        "to resistance +20%, friction x2, flux -5% "
        "beyond heat, or a short that adds 1% of rated current. Not assessed counts as a miss. "
        "So does an anomaly, but it is no wrong name."
    )
    return Table(
        "Faults at the target sizes",
        note,
        ("Injected", *_OUTCOME),
        [*rows, ["All", *_outcome(trials)]],
    )


def _sizes(results: Results) -> Table:
    def size_of(trial: Trial) -> str:
        drive = draw_installation(trial.seed).scenario.drive
        power = "50 W to 5 kW" if drive.rated_power_w < 5000 else "5 to 100 kW"
        return power + (", field weakening" if drive.speed_range > 1 else "")

    trials = (t for t in results.trials if t.kind == "target" and t.group == TARGET_GROUP)
    rows = [
        [name, len({t.seed for t in group}), *_outcome(group)]
        for name, group in _grouped(trials, size_of).items()
    ]
    note = "The same trials. The larger the motor, the less of its voltage drops in the winding."
    return Table("By size of motor", note, ("Rated power", "Motors", *_OUTCOME), rows)


def _groups(results: Results) -> Table:
    groups = _grouped((t for t in results.trials if t.kind == "target"), lambda trial: trial.group)
    rows = [
        [name, len({t.seed for t in group}), *_outcome(group)] for name, group in groups.items()
    ]
    note = "The same faults everywhere. Below 1 kHz they get 45 s, and no short can be seen."
    return Table("By duty and sample rate", note, ("Installations", "Motors", *_OUTCOME), rows)


def _confusion(results: Results) -> Table:
    singles = (t for t in results.trials if t.kind == "target" and len(t.injected) == 1)
    rows = [
        [
            name,
            len(group),
            *(sum(raised in t.delays_s for t in group) for raised in _NAMES),
            sum(not t.delays_s for t in group),
        ]
        for name, group in _grouped(singles, lambda trial: next(iter(trial.injected))).items()
    ]
    note = "Single faults on all installations, and what was raised."
    return Table("Confusion", note, ("Injected", "Trials", *_NAMES, "Nothing"), rows)


def _false_alerts(results: Results) -> Table:
    rows = []
    for name, runs in (
        _grouped(results.healthy, lambda run: run.group) | {"All": results.healthy}
    ).items():
        hours, alerts = sum(run.hours for run in runs), sum(len(run.false_alerts) for run in runs)
        bound = chi2.ppf(0.95, 2 * alerts + 2) / 2 / (hours / 24)
        blind = [
            f"{np.mean([run.not_assessed_share[fault] for run in runs]):.0%}"
            for fault in MOTOR_FAULTS
        ]
        rows.append([name, f"{hours:.1f}", alerts, f"{bound:.2f}", *blind])
    listed = "".join(
        f" Motor {run.seed}: {alert}." for run in results.healthy for alert in run.false_alerts[:3]
    )
    note = (
        "The bound is per motor-day, at 95% confidence. Then the "
        "share of the time that each fault was not assessed."
    )
    return Table(
        "Healthy running",
        note + listed,
        ("Installations", "Hours", "False alerts", "Bound", *MOTOR_FAULTS),
        rows,
    )


def _shorts(results: Results) -> Table:
    trials = [trial for trial in results.trials if trial.kind == "clear short"]
    raised = [trial for trial in trials if INTER_TURN_SHORT in trial.delays_s]
    named = [trial for trial in raised if trial.named_phase]
    rows = [
        [
            "Raised within 150 ms",
            _of(sum(0 <= t.delays_s[INTER_TURN_SHORT] <= _URGENT_S for t in raised), len(trials)),
        ],
        ["Raised within 5 s, and nothing else", _of(sum(t.right for t in trials), len(trials))],
        ["As critical", _of(sum(INTER_TURN_SHORT in t.critical for t in raised), len(raised))],
        ["With a phase named", _of(len(named), len(raised))],
        ["The right phase", _of(sum(t.named_phase == t.true_phase for t in named), len(named))],
    ]
    note = "A short that adds 10% of rated current while the motor turns, at 1 kHz or more."
    return Table("Clear shorts", note, ("", "Trials"), rows)


def _untaught(results: Results) -> Table:
    def outcome(trial: Trial) -> str:
        if trial.delays_s.keys() & set(MOTOR_FAULTS):
            return "A motor fault"
        return (
            "As it should be"
            if trial.right
            else "The other of the two"
            if trial.delays_s
            else "Nothing"
        )

    outcomes = ("As it should be", "The other of the two", "A motor fault", "Nothing")
    groups = _grouped(
        (t for t in results.trials if t.kind == "untaught"), lambda t: next(iter(t.injected))
    )
    rows = [
        [name, *map(Counter(map(outcome, group)).__getitem__, outcomes)]
        for name, group in groups.items()
    ]
    note = (
        "What is raised within 20 s. A sensor's fault should "
        "be sensor_fault, and the others anomaly."
    )
    return Table("Faults that training never saw", note, ("Injected", *outcomes), rows)


def _drifts(results: Results) -> Table:
    rows = []
    for name, drifts in (
        _grouped(results.drifts, lambda drift: drift.fault) | {"All": results.drifts}
    ).items():
        days = [
            drift.raised_on_day[drift.fault]
            for drift in drifts
            if drift.fault in drift.raised_on_day
        ]
        others = sum(bool(drift.raised_on_day.keys() - {drift.fault}) for drift in drifts)
        covered = _of(
            sum(drift.covered for drift in drifts), sum(drift.forecasts for drift in drifts)
        )
        rows.append(
            [
                name,
                _of(len(days), len(drifts)),
                f"{np.median(days):.0f}" if days else "",
                others,
                covered,
            ]
        )
    note = (
        f"Each grows to its critical level over {DAYS} days, seen for 10 s (40 "
        "s below 100 Hz) twice a day. The intervals aim at 90%."
    )
    return Table(
        "Slow drifts",
        note,
        ("Fault", "Raised", "Median day", "Also another", "Forecasts that held"),
        rows,
    )


def _rivals(results: Results) -> Table:
    def cells(rates: list[Rates]) -> list[str]:
        return [f"{each.caught:.1%} / {each.false:.2%}" for each in rates]

    scoring = results.scoring
    rows = [["CNN", *cells(scoring.network())], ["Tuned thresholds", *cells(scoring.thresholds())]]
    rows += [
        [f"CNN without the {name}", *cells(rates)]
        for name, rates in scoring.without_each_channel().items()
    ]
    note = (
        "Single assessed windows, before any hold-off: plain "
        "faults caught / normal windows flagged."
    )
    return Table("The CNN, thresholds, and each input channel", note, ("", *MOTOR_FAULTS), rows)


def _calibration(results: Results) -> Table:
    rows = [
        [band, count, f"{score:.3f}", f"{share:.3f}"]
        for band, count, score, share in results.scoring.calibration()
    ]
    note = (
        "A third of these windows hold each fault. Training asks little of sizes between "
        "normal and plain, so a middling score is a rough guide only."
    )
    return Table("Calibration", note, ("Score", "Windows", "Mean score", "Truly faulty"), rows)
