"""A real pymodbus server that stands in for drives."""

import asyncio
import contextlib
import os
import select
import struct
import threading
import tty

from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice


def words(layout, *values):
    data = struct.pack(">" + layout, *values)
    return list(struct.unpack(f">{len(data) // 2}H", data))


def device(unit, read, count=16):
    """Its `count` registers are set to `read()` at each request."""

    async def refresh(_function, _start, _address, _count, registers, _written):
        fresh = read()
        registers[: len(fresh)] = fresh

    return SimDevice(unit, [SimData(0, count=count, datatype=DataType.REGISTERS)], action=refresh)


@contextlib.contextmanager
def serving(devices, port, **options):
    """Serve on a loopback TCP port if `port` is a number, else on that serial port.

    Gives the function codes of the requests so far.
    """
    functions = []

    def trace(sending, pdu):
        if not sending:
            functions.append(pdu.function_code)
        return pdu

    async def start():
        options.update(trace_pdu=trace, ignore_missing_devices=True)
        if isinstance(port, int):
            server = ModbusTcpServer(devices, address=("127.0.0.1", port), **options)
        else:
            server = ModbusSerialServer(devices, port=port, **options)
        await server.serve_forever(background=True)
        return server

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    server = asyncio.run_coroutine_threadsafe(start(), loop).result(30)
    try:
        yield functions
    finally:
        asyncio.run_coroutine_threadsafe(server.shutdown(), loop).result(30)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@contextlib.contextmanager
def serial_cable():
    """The paths of two serial ports that are wired to each other."""
    (one, one_end), (other, other_end) = os.openpty(), os.openpty()
    tty.setraw(one_end)
    tty.setraw(other_end)
    stop = threading.Event()

    def relay():
        while not stop.is_set():
            for ready in select.select([one, other], [], [], 0.05)[0]:
                os.write(other if ready == one else one, os.read(ready, 4096))

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield os.ttyname(one_end), os.ttyname(other_end)
    finally:
        stop.set()
        thread.join()
        for descriptor in (one, one_end, other, other_end):
            os.close(descriptor)
