import numpy as np
import pytest
from pymodbus import FramerType

from fluxwatch.api import Context, InputError
from fluxwatch.registry import Registry
from fluxwatch_plugins.sources import modbus
from fluxwatch_plugins.sources.modbus.registers import Register, plan_requests
from mosquitto import free_port, wait_until
from wire_modbus import device, serial_cable, serving, words
from wire_support import reading

REGISTERS = {
    "i_rms": {"address": 0, "type": "uint16", "scale": 0.01},
    "u_rms": {"address": 1, "type": "float32"},
    "rpm": {"address": 3, "type": "int32", "word_order": "low_first"},
    "temperature": {"address": 5, "type": "int16", "offset": -40, "missing": -32768},
}


def pump(temperature=101):
    return lambda: [
        *words("Hf", 40_000, 230.5),
        *words("i", -70_000)[::-1],
        *words("h", temperature),
    ]


def modbus_source(**settings):
    registry = Registry()
    registry.add(modbus, "modbus")
    table = {"type": "modbus", "registers": REGISTERS, "rate": 50, **settings}
    return registry.create("source", table, Context())


def assert_is_the_pump(received, temperature=61.0):
    latest = {name: values[-1] for name, values in received.blocks[-1].channels.items()}
    expected = {"i_rms": 400.0, "u_rms": 230.5, "rpm": -70_000.0, "temperature": temperature}
    np.testing.assert_equal(latest, expected)
    assert (np.diff(received["t"]) > 0).all()


@pytest.mark.parametrize(
    ("scheme", "framer"), [("tcp", FramerType.SOCKET), ("rtu+tcp", FramerType.RTU)]
)
def test_only_reads_and_waits_for_a_drive_that_is_switched_off(scheme, framer):
    port = free_port()
    with reading(modbus_source(port=f"{scheme}://127.0.0.1:{port}")) as received:
        wait_until(lambda: "cannot be opened" in received.problem)
        with serving([device(1, pump())], port, framer=framer) as functions:
            wait_until(lambda: received.samples > 3)
            assert received.problem == ""
            assert_is_the_pump(received)
        wait_until(lambda: received.problem)
        before = len(received.blocks)
        with serving([device(1, pump(-32768))], port, framer=framer):
            wait_until(lambda: len(received.blocks) > before)
    assert set(functions) == {3}
    assert received.blocks[before].gap
    assert_is_the_pump(received, np.nan)


def test_on_an_rtu_line_a_silent_drive_does_not_stop_the_others():
    registers = {name: {**register, "table": "input"} for name, register in REGISTERS.items()}
    with serial_cable() as (theirs, ours), serving([device(7, pump())], theirs) as functions:
        units = {"fan": 2, "pump": 7}
        settings = {"parity": "none", "timeout_seconds": 0.2, "registers": registers}
        with reading(modbus_source(port=ours, units=units, **settings)) as received:
            wait_until(lambda: "unit 2 on" in received.of("fan").problem)
            before = received.samples
            wait_until(lambda: received.samples > before + 10)
    assert "does not answer" in received.of("fan").problem
    assert_is_the_pump(received.of("pump"))
    assert set(functions) == {4}


def test_an_address_that_the_drive_lacks_is_explained():
    port = free_port()
    registers = {**REGISTERS, "rpm": {"address": 40_004, "type": "int16"}}
    source = modbus_source(port=f"tcp://127.0.0.1:{port}", registers=registers, timeout_seconds=0.2)
    with serving([device(1, pump())], port), reading(source) as received:
        wait_until(lambda: "registers of rpm at 40004; addresses count from 0" in received.problem)
    assert received.samples == 0


@pytest.mark.parametrize(
    ("max_gap", "spans"), [(0, [(0, 2), (5, 1), (125, 1)]), (123, [(0, 6), (125, 1)])]
)
def test_unmapped_registers_are_read_only_where_allowed(max_gap, spans):
    addresses = {"i_rms": 1, "u_rms": 0, "rpm": 5, "temperature": 125}
    registers = {name: Register(address=at, type="int16") for name, at in addresses.items()}
    assert [(one.address, one.count) for one in plan_requests(registers, max_gap)] == spans


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"registers": {}}, "no current"),
        ({"registers": {**REGISTERS, "rmp": REGISTERS["rpm"]}}, "did you mean 'rpm'"),
        ({"registers": {**REGISTERS, "rpm": {"address": 2, "type": "int16"}}}, "overlap"),
        ({"registers": {**REGISTERS, "rpm": {"address": 65535, "type": "int32"}}}, "reaches past"),
        ({"registers": {**REGISTERS, "rpm": {"address": 9, "type": "int16", "scale": 0}}}, "not 0"),
        ({"registers": {**REGISTERS, "rpm": {"adress": 9}}}, "did you mean 'address'"),
        ({"port": "http://drive"}, "tcp://HOST"),
        ({"port": "tcp://drive:port"}, "tcp://HOST"),
        ({"units": {"a": 1, "b": 1}}, "same unit"),
        ({"unit": 0}, "broadcast"),
    ],
)
def test_a_bad_map_is_refused_at_the_start(settings, message):
    with pytest.raises(InputError, match=message):
        modbus_source(**{"port": "drive", **settings})
