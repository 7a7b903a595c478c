"""The simulator's speed, in seconds of signal per CPU second: python benchmarks/simulator.py"""

import time

from fluxwatch_sim import PRESETS, Scenario, Simulation, Telemetry, short_adding

DEMO, SERVO = PRESETS["demo"], PRESETS["low-voltage-servo"]
CASES = [
    ("dq at 2 kHz", Scenario(DEMO), 10.0),
    ("dq at 2 kHz, 50 ms blocks", Scenario(DEMO), 0.05),
    ("dq at 2 kHz, with a short", Scenario(DEMO, faults=(short_adding(DEMO, 0.1),)), 10.0),
    ("dq at 2 kHz", Scenario(SERVO), 10.0),
    ("averaged dq at 10 Hz", Scenario(SERVO, telemetry=Telemetry(10, averaged=True)), 10.0),
    ("abc at 20 kHz", Scenario(SERVO, telemetry=Telemetry(20000, "abc", voltage="measured")), 1.0),
]
SECONDS = 600

for label in ("first simulation, loading or compiling the kernel", "each further one"):
    start = time.process_time()
    Simulation(Scenario())
    print(f"{label}: {time.process_time() - start:.3f} s")
for label, scenario, block_s in CASES:
    simulation = Simulation(scenario)
    start = time.process_time()
    for _ in range(round(SECONDS / block_s)):
        simulation.advance(block_s)
    pace = SECONDS / (time.process_time() - start)
    print(f"control at {simulation.control_rate_hz / 1000:g} kHz, {label}: {pace:.0f}x real time")
