"""Scoring many motors' windows at once."""

from diagnosis_support import DEMO, later, monitor_for
from fluxwatch.diagnosis.lanes import score_together
from fluxwatch_sim import Fault


def test_each_motor_gets_its_own_scores():
    faults = [(), (Fault("demagnetization", 0.08),), (Fault("overheating", 0.3),)]
    blocks = [later(DEMO, *each).advance(8) for each in faults]
    monitors = [monitor_for(DEMO) for _ in blocks]
    for monitor, block in zip(monitors, blocks, strict=True):
        monitor.extract(block)
    score_together(batch for monitor in monitors for batch in monitor.batches)
    assert all(batch.scores for monitor in monitors for batch in monitor.batches)
    raised = [[change.fault for change in monitor.judge()] for monitor in monitors]
    assert raised == [[], ["demagnetization"], ["overheating"]]
