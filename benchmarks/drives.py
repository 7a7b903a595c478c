"""The motor that the benchmarks watch, and its way onto a serial port or a broker.

Its seeds are not among those that the code was tuned on. Drives send from processes of their own.
"""

import contextlib
import gc
import math
import multiprocessing
import os
import time
import tty

from fluxwatch.api import BrokerSettings, MotorFacts, make_client
from fluxwatch.cli.replay import configured_lanes
from fluxwatch.config import Config
from fluxwatch.diagnosis.recordings import learn_baseline
from fluxwatch_sim import Scenario, Simulation, Telemetry, random_drive
from fluxwatch_sim.wire.formats import Encoder, Format

DRIVE = random_drive(4001)
STEP_S = 0.05
SERIAL = Telemetry(2000.0)
FLEET = Telemetry(10_000.0, "abc", temperature=True)
_FORKED = multiprocessing.get_context("fork")


def simulate(telemetry, faults=(), seed=11):
    return Simulation(Scenario(DRIVE, telemetry=telemetry, faults=faults, seed=seed))


def baseline_file(folder, telemetry):
    path = folder / f"baseline-{telemetry.rate_hz:g}.json"
    if not path.exists():
        healthy = simulate(telemetry, seed=12).advance(60)
        learn_baseline(configured_lanes(Config()), MotorFacts(warm=True), [healthy]).save(path)
    return path


def bursts(telemetry, seconds, format=Format.FRAME, step_s=STEP_S, faults=()):
    """The bytes that the drive sends in each step."""
    simulation, encoder = simulate(telemetry, faults), Encoder(format, telemetry.rate_hz)
    steps = range(round(seconds / step_s))
    return [b"".join(encoder.encode(simulation.advance(step_s))) for _ in steps]


@contextlib.contextmanager
def _sending(work, *arguments):
    gc.freeze()  # or a collection among the simulator's modules stalls the drive or the subscriber
    process = _FORKED.Process(target=work, args=arguments, daemon=True)
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _sleep_until(moment):
    if (early_s := moment - time.monotonic()) > 0:
        time.sleep(early_s)


@contextlib.contextmanager
def serial_port(data, pause_s=0.0):
    """A pseudo-terminal's path, and a function that makes the drive start on `data`."""
    master, slave = os.openpty()
    tty.setraw(slave)
    go = _FORKED.Event()

    def write():
        go.wait()
        time.sleep(0.2)  # the reader discards what comes before it has opened the port
        started = time.monotonic()
        for number, burst in enumerate(data):
            _sleep_until(started + number * pause_s)
            os.write(master, burst)

    with os.fdopen(master), os.fdopen(slave), _sending(write):
        yield os.ttyname(slave), go.set


@contextlib.contextmanager
def publishing(broker, schedule):
    """Send each `(seconds from now, motor, frame)`. Gives the times at which they were sent."""
    sent_at = _FORKED.RawArray("d", [math.nan] * len(schedule))
    settings = BrokerSettings(url=broker.url)

    def publish():
        client = make_client(settings, "drives")
        client.reconnect()
        client.loop()
        started = time.monotonic()
        for number, (due_s, motor, frame) in enumerate(schedule):
            _sleep_until(started + due_s)
            sent_at[number] = time.monotonic()
            client.publish(settings.motor_topic(motor, "telemetry"), frame)
            while client.want_write():
                client.loop()
        client.disconnect()

    with _sending(publish):
        yield sent_at


def fleet_schedule(frames, motors, steps, step_s=STEP_S, lead=0):
    """The motors take turns within each step. Each is `lead` frames ahead of the one before."""
    return [
        ((step + motor / motors) * step_s, f"m{motor}", frames[step + motor * lead])
        for step in range(steps)
        for motor in range(motors)
    ]


def fleet_options(folder, broker, telemetry):
    """For `agent run`: every motor on the broker has the one baseline."""
    config = folder / "fleet.toml"
    config.write_text('[[sources]]\ntype = "mqtt"\n')
    return (
        "--config",
        config,
        "--broker",
        broker.url,
        "--baseline",
        baseline_file(folder, telemetry),
    )
