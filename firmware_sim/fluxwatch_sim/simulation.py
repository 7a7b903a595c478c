"""Runs a scenario, a stretch at a time."""

import math
from random import Random

import numpy as np

from fluxwatch.api import Block, FloatArray, InputError
from fluxwatch_sim.conditions import Change
from fluxwatch_sim.controller import tune
from fluxwatch_sim.duty import Course, DutyState, load_knots, motion_knots
from fluxwatch_sim.faults import Fault
from fluxwatch_sim.inverter import start_inverter
from fluxwatch_sim.motor import COPPER_ZERO_C, MotorState, flux_at, resistance_at
from fluxwatch_sim.records import blank, pack
from fluxwatch_sim.scenario import Scenario
from fluxwatch_sim.schedule import Schedule, apply_moves
from fluxwatch_sim.sensors import start_sensors
from fluxwatch_sim.telemetry import ROWS, SPEED_ROW
from fluxwatch_sim.thermal import ThermalState, heat
from fluxwatch_sim.truth import Truth
from fluxwatch_sim.working_point import working_points

_TICK_S = 0.002
_SETTLING_S = 0.8  # run before time zero, so that the loops have taken up the load
_TIDY_EVERY_S = 30.0


class Simulation:
    """One drive at work. Equal scenarios give equal samples, however `advance` is chunked."""

    def __init__(self, scenario: Scenario, name: str = "sim") -> None:
        from fluxwatch_sim import kernel

        self.scenario, self.name = scenario, name
        drive, telemetry, seed = scenario.drive, scenario.telemetry, scenario.seed
        self._kernel = kernel.run
        self._schedule = Schedule()
        self._faults: list[Fault] = []
        self._points = working_points(drive, scenario.duty)
        self._motion = Course(
            motion_knots(scenario.duty, drive, Random(f"motion {seed}"), not scenario.warm)
        )
        self._loads = Course(load_knots(scenario.duty, Random(f"load {seed}")))
        self._rows = telemetry.rows
        self._sample, self._owed_samples, self._tidy_s, self._gap = 0, 0.0, 0.0, False

        clock = blank(kernel.Clock)
        clock.steps_per_sample = math.ceil(drive.controller.rate_hz / telemetry.rate_hz - 1e-9)
        clock.rate_hz = self.control_rate_hz = float(clock.steps_per_sample * telemetry.rate_hz)
        clock.steps_per_tick = max(round(_TICK_S * clock.rate_hz), 1)
        step_s = 1 / clock.rate_hz
        delay_s = drive.inverter.delay_periods * step_s
        self._parts = kernel.Parts(
            drive=pack(drive),
            motor=pack(drive.motor),
            inverter=pack(drive.inverter),
            sensors=pack(drive.sensors),
            thermal=pack(drive.thermal),
            duty=pack(scenario.duty),
            telemetry=pack(telemetry),
            clock=clock,
            knobs=self._schedule.knobs,
            resting=self._schedule.resting,
            plant=blank(MotorState),
            bridge=start_inverter(drive.inverter, drive.motor, step_s),
            controller=tune(drive.controller, drive.motor, delay_s, step_s),
            sensed=start_sensors(drive.sensors, drive.motor, seed, step_s),
            temperatures=blank(ThermalState),
            course=blank(DutyState),
        )
        self._parts.course.stream = Random(f"ripple {seed}").getrandbits(63)
        self._schedule.update(-math.inf, [it.move() for it in scenario.conditions.changes()])
        self.working_winding_c, self.working_magnet_c = self._start_temperatures()
        self._schedule.update(-math.inf, [change.move() for change in scenario.changes])
        self._add_faults(scenario.faults, -math.inf)
        self._settle()

    @property
    def time_s(self) -> float:
        """The time of the next sample."""
        return self._sample / self.scenario.telemetry.rate_hz

    def advance(self, seconds: float) -> Block:
        """The next samples. Fractions of a sample period carry over, so a block can be empty."""
        count = self._count(seconds)
        telemetry = self.scenario.telemetry
        if self.time_s >= self._tidy_s:
            self._tidy_s = self.time_s + _TIDY_EVERY_S
            self._add_faults((), self._kernel_time_s)
        out = self._run(count)
        if telemetry.speed != "speed":
            out[SPEED_ROW] *= telemetry.speed_scale(self.scenario.drive.motor)
        t = np.arange(self._sample, self._sample + count) / telemetry.rate_hz
        block = Block(self.name, t, {name: out[row] for name, row in self._rows.items()}, self._gap)
        self._sample += count
        self._gap = self._gap and count == 0
        return block

    def skip(self, seconds: float, *, running: bool = True) -> None:
        """Let time pass unseen, at work or switched off. The next block is marked as a gap."""
        count = self._count(seconds)
        seconds = count / self.scenario.telemetry.rate_hz
        parts, thermal = self._parts, self.scenario.drive.thermal
        # Temperatures forget all but the last few time constants.
        memory_s = 8 * max(thermal.winding_time_s, thermal.magnet_time_s, thermal.bearing_time_s)
        recent_s = min(seconds, memory_s)
        steps = math.ceil(200 * recent_s / memory_s)
        spans = [seconds - recent_s] + [recent_s / max(steps, 1)] * steps
        t, loss = self.time_s, 0.0
        for index, span_s in enumerate(spans):
            t += span_s
            self._set_knobs(t)
            if running and index % 25 == 0:
                loss = self._points.mean_loss(
                    parts.knobs, parts.knobs.winding_c, parts.knobs.magnet_c
                )
            heat(thermal, parts.temperatures, parts.knobs, loss, running, span_s)
        # The loops get the last moments to take up whatever has changed.
        settling = min(count, self._settling_samples)
        parts.clock.step += (count - settling) * parts.clock.steps_per_sample
        parts.clock.steps_to_tick = 0
        self._run(settling)
        self._sample += count
        self._gap = self._gap or count > 0

    def add(self, *faults: Fault) -> None:
        """Schedule more faults. Their times count from the start of the simulation."""
        self._add_faults(faults, self._kernel_time_s)

    def change(self, *, ramp_s: float = 0.0, **conditions: float) -> None:
        """Take `Conditions` to new values, starting now."""
        changes = [Change(name, value, self.time_s, ramp_s) for name, value in conditions.items()]
        self._schedule.update(self._kernel_time_s, [change.move() for change in changes])

    def set_temperatures(
        self,
        *,
        winding_c: float | None = None,
        magnet_c: float | None = None,
        bearing_warmth: float | None = None,
    ) -> None:
        """Put the thermal model in this state, from which it goes on by itself."""
        state = self._parts.temperatures
        state.winding_c = state.winding_c if winding_c is None else winding_c
        state.magnet_c = state.magnet_c if magnet_c is None else magnet_c
        state.bearing_warmth = state.bearing_warmth if bearing_warmth is None else bearing_warmth

    @property
    def truth(self) -> Truth:
        """As of the latest sample."""
        parts, motor = self._parts, self.scenario.drive.motor
        plant, knobs, t = parts.plant, parts.knobs, self._kernel_time_s
        added_a = 0.0
        if knobs.inter_turn_short > 0:
            turn = np.exp(-1j * motor.pole_pairs * plant.speed_rad_s / self.control_rate_hz)
            lag = plant.loop_response / (1 - (1 - plant.loop_response) * turn)
            loop_a = abs(plant.loop_gain_s * lag * parts.clock.terminal_voltage)
            added_a = 2 / 3 * knobs.inter_turn_short * loop_a
        return Truth(
            time_s=self.time_s,
            faults={fault.name: fault.level(t) for fault in self._faults if fault.share(t) > 0},
            resistance_ohm=float(plant.resistance_ohm),
            flux_wb=float(plant.magnet_wb),
            viscous_nms=float(plant.viscous_nms),
            resistance_ratio=float(plant.resistance_ohm)
            / resistance_at(motor, self.working_winding_c),
            flux_ratio=float(plant.magnet_wb) / flux_at(motor, self.working_magnet_c),
            friction_ratio=float(plant.viscous_nms / motor.viscous_nms if motor.viscous_nms else 1),
            winding_c=float(knobs.winding_c),
            magnet_c=float(knobs.magnet_c),
            bearing_warmth=float(parts.temperatures.bearing_warmth),
            short_loop_current_a=float(plant.loop_current_a),
            short_current_fraction=float(added_a / motor.rated_current_a),
            inertia_kgm2=float(plant.inertia_kgm2),
            speed_rad_s=float(plant.speed_rad_s),
            speed_reference_rad_s=float(parts.controller.speed_reference_rad_s),
            torque_nm=float(plant.torque_nm),
            load_nm=float(plant.load_nm),
        )

    @property
    def _kernel_time_s(self) -> float:
        """The time of the latest sample."""
        return (self._sample - 1) / self.scenario.telemetry.rate_hz

    @property
    def _settling_samples(self) -> int:
        return math.ceil(_SETTLING_S * self.scenario.telemetry.rate_hz)

    def _count(self, seconds: float) -> int:
        if not 0 <= seconds < math.inf:
            raise InputError(f"cannot simulate {seconds} s; give a finite time from 0 up")
        self._owed_samples += seconds * self.scenario.telemetry.rate_hz
        count = math.floor(self._owed_samples + 1e-6)
        self._owed_samples -= count
        return max(count, 0)

    def _run(self, count: int) -> FloatArray:
        out = np.zeros((ROWS, count))
        start_s = float(self._parts.course.seconds)
        stop_s = start_s + count / self.scenario.telemetry.rate_hz + 1.0
        schedule = self._schedule
        self._kernel(
            self._parts,
            schedule.values,
            schedule.resting_values,
            schedule.table,
            self._motion.covering(start_s, stop_s),
            self._loads.covering(start_s, stop_s),
            out,
        )
        return out

    def _add_faults(self, new: tuple[Fault, ...], now_s: float) -> None:
        drive, telemetry = self.scenario.drive, self.scenario.telemetry
        faults = [fault for fault in (*self._faults, *new) if fault.end_s + fault.fade_s > now_s]
        faults.sort(key=lambda fault: fault.onset_s)
        taken: dict[str, tuple[int, float]] = {}
        for fault in faults:
            if place := fault.place(drive, telemetry):
                site, until_s = taken.get(place[0], (place[1], -math.inf))
                if site != place[1] and fault.onset_s < until_s:
                    raise InputError(
                        f"{fault.name} at {fault.onset_s:g} s overlaps a fault of its kind on "
                        "another phase or channel; give that one an earlier end_s"
                    )
                taken[place[0]] = place[1], max(until_s, fault.end_s + fault.fade_s)
        self._faults = faults
        self._schedule.update(now_s, [it for fault in new for it in fault.moves(drive, telemetry)])

    def _set_knobs(self, t: float) -> None:
        schedule, state = self._schedule, self._parts.temperatures
        schedule.resting.winding_c, schedule.resting.magnet_c = state.winding_c, state.magnet_c
        apply_moves(schedule.values, schedule.resting_values, schedule.table, t)

    def _start_temperatures(self) -> tuple[float, float]:
        """Start warm or cold, and return the working temperatures of winding and magnets."""
        thermal, state, knobs = (
            self.scenario.drive.thermal,
            self._parts.temperatures,
            self._parts.knobs,
        )
        ambient_c = state.winding_c = state.magnet_c = self.scenario.conditions.ambient_c
        for _ in range(3):
            self._set_knobs(0.0)
            loss = self._points.mean_loss(knobs, knobs.winding_c, knobs.magnet_c)
            for _ in ("winding", "magnets"):
                heat(thermal, state, knobs, loss, True, 1e15)
                self._set_knobs(0.0)
        state.overheating_k = knobs.winding_c - COPPER_ZERO_C
        if not self.scenario.warm:
            self.set_temperatures(winding_c=ambient_c, magnet_c=ambient_c, bearing_warmth=0.0)
        return float(knobs.winding_c), float(knobs.magnet_c)

    def _settle(self) -> None:
        parts, count = self._parts, self._settling_samples
        speed = self._motion.covering(0.0, 0.0)[0, 1] * parts.knobs.speed_scale
        speed_rad_s = speed * self.scenario.drive.top_speed_rad_s
        parts.plant.speed_rad_s = parts.sensed.filtered_speed_rad_s = speed_rad_s
        # Each sample is taken in the last step of its period, and the first at step zero.
        parts.clock.step = 1 - (count + 1) * parts.clock.steps_per_sample
        parts.course.seconds = parts.clock.step / self.control_rate_hz
        self._run(count)
