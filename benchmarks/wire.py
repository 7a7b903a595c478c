"""CPU time of the serial and mqtt sources, each beside its plain peer: `python benchmarks/wire.py`.

The drives are other processes, so only the reading thread's time counts.
"""

import itertools
import multiprocessing
import os
import sys
import tempfile
import threading
import time
import tty
from pathlib import Path

import serial

from fluxwatch.api import Block, BrokerSettings, Context, encode_frame, make_client
from fluxwatch.registry import Registry
from fluxwatch_sim import Scenario, Simulation, Telemetry
from fluxwatch_sim.wire.formats import Encoder, Format

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from mosquitto import Broker

STEP_S = 0.05
SERIAL_RATE_HZ = 2000.0
FLEET, FLEET_RATE_HZ, FLEET_S = 100, 10_000.0, 10


def simulated(rate_hz):
    return Simulation(Scenario(telemetry=Telemetry(rate_hz, temperature=True), seed=11))


def bursts(format, seconds):
    simulation, encoder = simulated(SERIAL_RATE_HZ), Encoder(format, SERIAL_RATE_HZ)
    steps = range(round(seconds / STEP_S))
    return [b"".join(encoder.encode(simulation.advance(STEP_S))) for _ in steps]


def write_port(master, data, pause_s):
    time.sleep(1)  # the reader discards what comes before it has opened the port
    started = time.monotonic()
    for number, burst in enumerate(data):
        time.sleep(max(started + number * pause_s - time.monotonic(), 0))
        os.write(master, burst)


def port_with(data, pause_s=0.0):
    master, slave = os.openpty()
    tty.setraw(slave)
    multiprocessing.Process(target=write_port, args=(master, data, pause_s), daemon=True).start()
    return os.ttyname(slave)


def seconds_per_sample(table, samples, context=None):
    source = Registry.installed().create("source", table, context or Context())
    blocks = (item for item in source.read(threading.Event()) if isinstance(item, Block))
    next(blocks)
    started, count = time.thread_time(), 0
    while count < samples:
        count += len(next(blocks))
    return (time.thread_time() - started) / count


def readline_seconds_per_sample(samples=8000):
    with serial.Serial(port_with(bursts(Format.TEXT, 5))) as port:
        port.readline()
        started = time.thread_time()
        lines = (line for line in iter(port.readline, b"") if not line.startswith(b"t"))
        for line in itertools.islice(lines, samples):
            [float(field) for field in line.split(b",")]
        return (time.thread_time() - started) / samples


def serial_formats():
    peer = readline_seconds_per_sample()
    print(f"readline and float: {peer * 1e6:.0f} us a sample")
    for format, seconds in ((Format.FRAME, 200), (Format.TEXT, 50), (Format.TELEPLOT, 20)):
        costs = []
        for data, pause_s in ((bursts(format, seconds), 0.0), (bursts(format, 6), STEP_S)):
            samples = (len(data) * STEP_S - 1) * SERIAL_RATE_HZ
            table = {"type": "serial", "port": port_with(data, pause_s)}
            costs.append(seconds_per_sample(table, samples))
        print(
            f"{format}: {costs[0] * 1e6:.2f} us a sample, {peer / costs[0]:.0f}x; "
            f"live at 2 kHz {costs[1] * SERIAL_RATE_HZ:.1%} of a core"
        )


def publish_fleet(broker):
    client = make_client(broker, "fleet")
    client.reconnect()
    channels = simulated(FLEET_RATE_HZ).advance(STEP_S).channels
    started = time.monotonic()
    for step in itertools.count():
        frame = encode_frame(channels, round(step * STEP_S * FLEET_RATE_HZ), FLEET_RATE_HZ)
        for motor in range(FLEET):
            time.sleep(max(started + (step + motor / FLEET) * STEP_S - time.monotonic(), 0))
            client.publish(broker.motor_topic(str(motor), "telemetry"), frame)
        client.loop(0)


def bare_subscriber_share(broker):
    client, sizes = make_client(broker, "bare"), []
    client.on_connect = lambda *_: client.subscribe(broker.motor_topic("+", "telemetry"))
    client.on_message = lambda _client, _data, message: sizes.append(len(message.payload))
    client.reconnect()
    started = time.thread_time()
    while len(sizes) < FLEET * FLEET_S / STEP_S:
        client.loop()
    client.disconnect()
    return (time.thread_time() - started) / FLEET_S


def mqtt_fleet():
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as mosquitto:
        broker = BrokerSettings(url=mosquitto.url)
        fleet = multiprocessing.Process(target=publish_fleet, args=(broker,), daemon=True)
        fleet.start()
        peer, rate_hz = bare_subscriber_share(broker), FLEET * FLEET_RATE_HZ
        cost = seconds_per_sample({"type": "mqtt"}, rate_hz * FLEET_S, Context("bench", broker))
        fleet.terminate()
    print(f"100 motors at 10 kHz: {cost * rate_hz:.1%} of a core; a bare subscriber {peer:.1%}")


if __name__ == "__main__":
    serial_formats()
    mqtt_fleet()
