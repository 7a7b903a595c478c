import os
import select
import socket
import termios

import numpy as np
import pytest

from fluxwatch.api import Context, InputError
from fluxwatch.registry import Registry
from fluxwatch_sim.wire.formats import Encoder, Format
from fluxwatch_sim.wire.pty import Pty
from mosquitto import wait_until
from wire_support import drive, parts, reading

SENT = drive()


def serial_source(**settings):
    return Registry.installed().create("source", {"type": "serial", **settings}, Context())


def encoded(format=Format.FRAME):
    encoder = Encoder(format, 1000.0)
    return [unit for part in parts(SENT, 50) for unit in encoder.encode(part)]


def send_until(port, unit, condition):
    """The source discards what came before it had opened the port, so repeat."""
    wait_until(lambda: port.write(unit) or condition())


def test_waits_for_an_absent_port_and_again_after_an_unplug(tmp_path):
    frames = encoded()
    with reading(serial_source(port=str(tmp_path / "drive"), name="pump")) as received:
        wait_until(lambda: "is absent" in received.problem)
        port = Pty(tmp_path / "drive")
        send_until(port, frames[0], lambda: received.samples)
        assert received.problem == ""
        port.write(b"".join(frames[1:8]) + frames[8][:100])
        port.unplug()
        wait_until(lambda: received.problem)
        port.plug()
        send_until(port, frames[10], lambda: received.samples > 400)
        port.write(b"".join(frames[11:]))
        wait_until(lambda: received.samples == 900)
    port.unplug()
    assert (received.gaps, received.lost, received.problem) == (1, 100, "")
    assert {item.motor for item in received.items} == {"pump"}
    expected = np.delete(SENT.channels["u_q"], slice(400, 500))
    np.testing.assert_allclose(received["u_q"], expected, atol=1e-3)


def test_writes_nothing_and_leaves_dtr_up_when_it_closes():
    master, slave = os.openpty()
    attributes = termios.tcgetattr(slave)
    attributes[2] |= termios.HUPCL
    termios.tcsetattr(slave, termios.TCSANOW, attributes)
    with reading(serial_source(port=os.ttyname(slave))) as received:
        wait_until(lambda: not termios.tcgetattr(slave)[2] & termios.HUPCL)
        os.write(master, b"".join(encoded(Format.TEXT)[:60]))
        wait_until(lambda: received.samples)
    assert not termios.tcgetattr(slave)[2] & termios.HUPCL
    assert select.select([master], [], [], 0)[0] == []
    os.close(master)
    os.close(slave)


def test_a_port_that_another_agent_holds_is_reported(tmp_path):
    port = Pty(tmp_path / "drive")
    with reading(serial_source(port=str(port.link))) as first:
        send_until(port, encoded()[0], lambda: first.samples)
        with reading(serial_source(port=str(port.link))) as second:
            wait_until(lambda: "in use by another program" in second.problem)
    port.unplug()


def test_a_socket_url_is_read_and_reconnected():
    frames = encoded()
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"socket://127.0.0.1:{server.getsockname()[1]}"
        with reading(serial_source(port=url)) as received:
            for start in (0, 10):
                with server.accept()[0] as connection:
                    before = received.samples
                    wait_until(
                        lambda c=connection, s=start, b=before: (
                            c.sendall(frames[s]) or received.samples > b
                        )
                    )
                    connection.sendall(b"".join(frames[start + 1 : start + 10]))
                    wait_until(lambda b=before: received.samples == b + 500)
    assert received.gaps == 0
    assert any(report.problem for report in received.reports)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "port"),
        ({"port": __file__}, "--source file"),
        ({"port": "telnet://drive"}, "protocol 'telnet' not known"),
        ({"port": "drive", "format": "csv"}, "format"),
        ({"port": "drive", "columns": {"iq": "3"}}, "did you mean 'i_q'"),
    ],
)
def test_bad_settings_are_refused_at_the_start(settings, message):
    with pytest.raises(InputError, match=message):
        serial_source(**settings)
