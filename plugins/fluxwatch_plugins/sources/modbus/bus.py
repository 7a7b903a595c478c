"""The connection to a Modbus device or line. It can read registers, and nothing else."""

import logging
from collections.abc import Sequence
from urllib.parse import urlsplit

from fluxwatch.api import InputError
from fluxwatch_plugins.sources.modbus.registers import Request

_DEFAULT_TCP_PORT = 502
_ILLEGAL_FUNCTION, _ILLEGAL_ADDRESS, _GATEWAY_NO_PATH, _GATEWAY_NO_ANSWER = 1, 2, 10, 11


class BusDownError(Exception):
    """No device on the bus can be reached."""


class UnitError(Exception):
    """One device gave no usable answer."""


class Bus:
    def __init__(self, port: str, baud: int, parity: str, stop_bits: int, timeout_s: float) -> None:
        try:
            from pymodbus import FramerType
            from pymodbus.client import ModbusSerialClient, ModbusTcpClient
        except ImportError:
            raise InputError(
                "the modbus source needs pymodbus: install fluxwatch with the extra [modbus]"
            ) from None
        # It would log every failed attempt; the agent reports a problem once.
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
        self._port = port
        self._is_network = "://" in port
        self._client: ModbusSerialClient | ModbusTcpClient
        if self._is_network:
            scheme, host, number = _endpoint(port)
            framer = FramerType.SOCKET if scheme == "tcp" else FramerType.RTU
            self._client = ModbusTcpClient(
                host, port=number, framer=framer, timeout=timeout_s, retries=0
            )
        else:
            self._client = ModbusSerialClient(
                port,
                baudrate=baud,
                parity=parity[0].upper(),
                stopbits=stop_bits,
                timeout=timeout_s,
                retries=0,
            )

    def read(self, unit: int, requests: Sequence[Request]) -> dict[str, float]:
        """One sample of the device `unit`."""
        if not self._client.connect():
            remedy = (
                "check the address, and that the drive has Modbus TCP switched on"
                if self._is_network
                else "check that it exists, that no other program has it, and the group dialout"
            )
            raise BusDownError(f"{self._port} cannot be opened; {remedy}")
        sample: dict[str, float] = {}
        for request in requests:
            sample |= request.values(self._words(unit, request))
        return sample

    def close(self) -> None:
        self._client.close()

    def _words(self, unit: int, request: Request) -> list[int]:
        from pymodbus.exceptions import ConnectionException, ModbusException
        from pymodbus.pdu import PDUexception

        client = self._client
        read = (
            client.read_input_registers
            if request.table == "input"
            else client.read_holding_registers
        )
        device = f"unit {unit} on {self._port}"
        silent = f"{device} does not answer; check its power, cable, unit number and settings"
        try:
            response = read(request.address, count=request.count, device_id=unit)
        except (ConnectionException, OSError):
            self.close()
            raise BusDownError(f"the connection to {self._port} was lost") from None
        except ModbusException:
            if self._is_network:
                self.close()  # a late answer must not be taken for the next one
            raise UnitError(silent) from None
        what = (
            f"the {request.table} registers of {', '.join(request.registers)} at {request.address}"
        )
        if not isinstance(response, PDUexception):
            if len(response.registers) != request.count:
                raise UnitError(f"{device} gave an answer of the wrong length for {what}")
            return list(response.registers)
        code = response.exception_code
        if code in (_GATEWAY_NO_PATH, _GATEWAY_NO_ANSWER):
            raise UnitError(silent)
        if code in (_ILLEGAL_FUNCTION, _ILLEGAL_ADDRESS):
            raise UnitError(
                f"{device} does not have {what}; addresses count from 0, so a manual's 40001 is "
                'address 0, and its 30001 is address 0 with table = "input"'
            )
        raise UnitError(f"{device} refused to read {what}, with exception code {code}")


def _endpoint(url: str) -> tuple[str, str, int]:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("tcp", "rtu+tcp") and parts.hostname and not parts.path.strip("/"):
            parts.hostname.encode("idna")
            return parts.scheme, parts.hostname, parts.port or _DEFAULT_TCP_PORT
    except ValueError:
        pass
    raise InputError(
        f"modbus port {url!r}: give tcp://HOST[:PORT], rtu+tcp://HOST:PORT or a serial port's path"
    )
