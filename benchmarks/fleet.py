"""The agent with a live fleet over MQTT, beside a paho subscriber that only counts."""

import time

from drives import FLEET, STEP_S, bursts, fleet_options, fleet_schedule, publishing
from measure import Agent, Row

from fluxwatch.api import BrokerSettings, make_client
from fluxwatch_sim import Telemetry
from mosquitto import Broker

SLOW = Telemetry(10.0, averaged=True, theta=False)
CASES = [
    *((FLEET, STEP_S, motors) for motors in (1, 10, 100, 150)),
    *((SLOW, 1.0, motors) for motors in (100, 1000)),
]
SETTLE_S, MEASURED_S, PEER_S = 4, 6, 1


def bare_share(broker, schedule):
    settings, sizes = BrokerSettings(url=broker.url), []
    client = make_client(settings, "bare")
    client.on_message = lambda _client, _data, message: sizes.append(len(message.payload))
    client.reconnect()
    client.subscribe(settings.motor_topic("+", "telemetry"))
    client.loop()
    with publishing(broker, schedule):
        started, deadline = time.thread_time(), time.monotonic() + PEER_S + 5
        while len(sizes) < len(schedule) and time.monotonic() < deadline:
            client.loop()
        used_s = time.thread_time() - started
    client.disconnect()
    return used_s / PEER_S


def watch(folder, broker, telemetry, step_s, motors):
    # A slow drive needs some seconds more for its first window.
    settle_s = SETTLE_S + (4 if telemetry is SLOW else 0)
    frames = bursts(telemetry, settle_s + MEASURED_S + 1, step_s=step_s)
    schedule = fleet_schedule(frames, motors, len(frames), step_s)
    peer = bare_share(broker, [entry for entry in schedule if entry[0] < PEER_S])
    with Agent(folder, *fleet_options(folder, broker, telemetry)) as agent:
        time.sleep(0.3)  # for its subscription
        with publishing(broker, schedule):
            time.sleep(settle_s)
            share = agent.share_of_a_core(MEASURED_S)
            peak_mb = agent.peak_mb
            time.sleep(1.1)
        time.sleep(1.1)  # for the last statuses
        statuses = agent.overview().motors
    sent = motors * len(frames) * step_s * telemetry.rate_hz
    taken = sum(status.link.samples - status.link.dropped_samples for status in statuses)
    assessed = sum(bool(status.last_assessed) for status in statuses)
    return Row(
        f"Live fleet, {motors} at {telemetry.rate_hz:g} Hz in frames of {step_s:g} s",
        f"{share:.1%} of a core, {peak_mb:.0f} MB, {sent - taken:.0f} samples dropped or late, "
        f"{assessed} assessed",
        f"{peer:.1%} of a core",
        f"{share / peer:.1f}x the CPU",
    )


def rows(folder):
    for case in CASES:
        with Broker(folder) as broker:
            yield watch(folder, broker, *case)
