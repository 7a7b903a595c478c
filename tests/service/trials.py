"""The endurance trials. The tests run them small, and benchmarks/service_endurance.py in full."""

import random
import re
import signal
import time
from datetime import UTC, datetime

from fluxwatch.config import Limits
from fluxwatch.lane import Evidence
from fluxwatch.messages import Alert
from fluxwatch.store.history import PastAlert
from fluxwatch.store.store import open_store
from mosquitto import wait_until

MOTORS = ("pump", "fan", "axis")


def alert(number, motor="pump"):
    return Alert(
        id=str(number),
        time=datetime.now(UTC),
        agent="pc",
        motor=motor,
        fault="overheating",
        event=("raised", "cleared")[number % 2],
        severity="warning",
        confidence=1.0,
        evidence=Evidence("hot"),
        advice="",
        model="toy",
        simulated=True,
        signal_time=number,
    )


def first_arrivals(alerts, motor):
    return list(dict.fromkeys(each["id"] for each in alerts if each["motor"] == motor))


def kill_repeatedly(rig, broker, rounds, seed=0):
    """Returns how many alerts were committed and how many messages arrived."""
    dice = random.Random(seed)
    rig.configure(sources=[rig.source(motor) for motor in MOTORS], broker=broker)
    received = broker.subscribe("fluxwatch/motors/+/alert")
    rig.start()
    for motor in MOTORS:
        rig.wait_for("healthy", motor)
        rig.order("toggle", motor)
    broker_up = True
    for _ in range(rounds):
        time.sleep(dice.uniform(0, 0.3))
        if dice.random() < 0.3:
            broker.stop() if broker_up else broker.start()
            broker_up = not broker_up
        time.sleep(dice.uniform(0, 0.3))
        committed = [each["id"] for each in rig.alerts()]
        rig.stop(signal.SIGKILL)
        if dice.random() < 0.2:  # also while it starts up and recovers
            rig.process = rig.launch()
            time.sleep(dice.uniform(0.1, 0.6))
            rig.stop(signal.SIGKILL)
        rig.start()
        assert [each["id"] for each in rig.alerts()][: len(committed)] == committed
    if not broker_up:
        broker.start()
    for motor in MOTORS:
        rig.order("hot", motor)
    time.sleep(0.5)
    for motor in MOTORS:
        rig.wait_for("fault", motor)
        rig.order("healthy", motor)
        rig.wait_for("healthy", motor)

    history = rig.alerts()
    wait_until(lambda: {each["id"] for each in received.json()} >= {each["id"] for each in history})
    for motor in MOTORS:
        assert first_arrivals(received.json(), motor) == first_arrivals(history, motor)
        story = [each["event"] for each in history if each["motor"] == motor]
        assert story == ["raised", "cleared"] * (len(story) // 2)
    assert rig.log.count("learned its baseline") <= len(MOTORS)
    return len(history), len(received.messages)


def queue_alerts(rig, count):
    """Put alerts in the outbox of an agent that is not running."""
    with open_store(rig.state, Limits()) as store:
        store.history.attach("mqtt", durable=True)
        store.history.commit([PastAlert(alert(number)) for number in range(count)])


def outlast_an_outage(rig, broker, count):
    """Raise and clear alarms with the broker away. Returns their number and the time to drain."""
    rig.configure(sources=[rig.source("pump", speed=200)], broker=broker)
    received = broker.subscribe("fluxwatch/motors/pump/alert")
    rig.start().wait_for("healthy")
    broker.stop()
    rig.order("toggle")
    wait_until(lambda: rig.overview().undelivered.get("mqtt", 0) > count + 10, timeout=900)
    rig.order("unplugged")
    wait_until(lambda: len({rig.overview().undelivered["mqtt"] for _ in range(20)}) == 1)
    rig.stop(signal.SIGKILL)
    history = [each["id"] for each in rig.alerts()]
    assert len(history) >= count

    broker.start()
    began = time.monotonic()
    rig.start()
    wait_until(lambda: len(received.messages) >= len(history), timeout=600)
    drained_s = time.monotonic() - began
    assert [each["id"] for each in received.json()] == history
    return len(history), drained_s


def peers_of(rig, *options):
    """The network addresses that a run contacts, but for paho's wake-up pairs inside it."""
    log = rig.folder / "trace"
    watch = ("strace", "-f", "-o", log, "-e", "trace=connect,sendto,sendmsg,sendmmsg,getsockname")
    assert rig.launch(*options, wrapper=watch).wait(600) == 0
    trace = log.read_text()
    addresses = re.findall(r'sin6?_port=htons\((\d+)\).*?"(.*?)"', trace)
    own = {port for port, _ in re.findall(r'getsockname.*htons\((\d+)\).*?"(.*?)"', trace)}
    return {(host, int(port)) for port, host in addresses if port not in own}
