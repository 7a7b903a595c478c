"""A live fleet without baselines, from its first frame until every motor is watched."""

import time

from drives import FLEET, bursts, fleet_schedule, publishing
from measure import Agent, Row

from mosquitto import Broker

MOTORS, SENT_S = 100, 140


def rows(folder):
    frames = bursts(FLEET, SENT_S)
    with (
        Broker(folder) as broker,
        Agent(folder, "--source", "mqtt", "--broker", broker.url, "--warm") as agent,
    ):
        time.sleep(0.3)  # for its subscription
        with publishing(broker, fleet_schedule(frames, MOTORS, len(frames))):
            started, learned = time.monotonic(), 0
            while learned < MOTORS and time.monotonic() - started < SENT_S - 2:
                time.sleep(2)
                statuses = agent.overview().motors
                learned = sum(bool(status.last_assessed) for status in statuses)
            dropped = sum(status.link.dropped_samples for status in statuses)
            result = (
                f"{learned} watched after {time.monotonic() - started:.0f} s, "
                f"{agent.peak_mb:.0f} MB, {dropped} samples dropped"
            )
    yield Row(f"Learning {MOTORS} motors at {FLEET.rate_hz:g} Hz", result)
