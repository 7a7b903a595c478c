"""From publishing the frame that decides a short to the alert's arrival at a subscriber.

That is two passes through the broker, the diagnosis, and the commit to the temporary folder's disk.
"""

import json
import time

import numpy as np
from drives import DRIVE, FLEET, STEP_S, bursts, fleet_options, fleet_schedule, publishing
from measure import Agent, Row

from fluxwatch.api import BrokerSettings, make_client
from fluxwatch_sim import short_adding
from mosquitto import Broker, wait_until

ALERTS = 100
SETTLE_S, SHORT_S = 4.0, 0.3
LEAD = 8
"""Frames from one motor's short to the next one's."""
ONSET_S = SETTLE_S + ALERTS * LEAD * STEP_S


def alone(frames):
    """A short stays latched, so each alert needs a new motor; only one sends at a time."""
    first, steps = round(ONSET_S / STEP_S) - 2, 6
    return [
        ((motor * steps + step) * STEP_S, f"m{motor}", frames[first + step])
        for motor in range(ALERTS)
        for step in range(steps)
    ]


def together(frames, motors):
    """Each motor has one short, the last motor first."""
    idle = (ALERTS - motors) * LEAD
    return fleet_schedule(frames[idle:], motors, round((ONSET_S + 1) / STEP_S) - idle, lead=LEAD)


def alert_delays(folder, broker, frames, schedule):
    alerts = broker.subscribe("fluxwatch/motors/+/alert")
    with Agent(folder, *fleet_options(folder, broker, FLEET)) as agent:
        time.sleep(0.3)  # for its subscription
        with publishing(broker, schedule) as sent_at:
            time.sleep(schedule[-1][0] + 1)
        peak_mb = agent.peak_mb
    sent = {(motor, frame): at for (_, motor, frame), at in zip(schedule, sent_at, strict=True)}
    delays = []
    for message in alerts.messages:
        alert = json.loads(message.payload)
        if (alert["fault"], alert["event"]) == ("inter_turn_short", "raised"):
            deciding = frames[int(alert["signal_time"] / STEP_S + 1e-6)]
            delays.append(message.timestamp - sent[alert["motor"], deciding])
    return delays, peak_mb


def bare_delays(broker):
    received = broker.subscribe("bare").messages
    client, sent_at = make_client(BrokerSettings(url=broker.url), "bare"), []
    client.loop_start()
    wait_until(client.is_connected)
    for _ in range(ALERTS):
        time.sleep(0.01)
        sent_at.append(time.monotonic())
        client.publish("bare", bytes(600), qos=1)
    wait_until(lambda: len(received) == ALERTS)
    client.disconnect()
    client.loop_stop()
    return [message.timestamp - at for message, at in zip(received, sent_at, strict=True)]


def percentiles_ms(delays):
    return 1e3 * np.percentile(delays, (50, 99))


def rows(folder):
    short = short_adding(DRIVE, 0.2, onset_s=ONSET_S, end_s=ONSET_S + SHORT_S)
    frames = bursts(FLEET, 2 * ONSET_S, faults=(short,))
    fleets = {f"{motors} motors": together(frames, motors) for motors in (50, ALERTS)}
    for label, schedule in {"one motor": alone(frames), **fleets}.items():
        with Broker(folder) as broker:
            bare_median, bare_p99 = percentiles_ms(bare_delays(broker))
            delays, peak_mb = alert_delays(folder, broker, frames, schedule)
        median, p99 = percentiles_ms(delays)
        yield Row(
            f"Deciding sample to subscriber, {label} at 10 kHz",
            f"median {median:.1f} ms, p99 {p99:.1f} ms, {len(delays)} alerts, {peak_mb:.0f} MB",
            f"median {bare_median:.1f} ms, p99 {bare_p99:.1f} ms",
            f"{p99 / bare_p99:.0f}x the p99",
        )
