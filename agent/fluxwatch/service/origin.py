"""Keeps a drive that was given no name from being judged against another drive's baseline."""

import hashlib
from pathlib import Path

from msgspec.structs import replace

from fluxwatch.errors import InputError
from fluxwatch.names import printable
from fluxwatch.service.plan import Plan, Slot
from fluxwatch.source import Source
from fluxwatch.store.baselines import Baselines, Origin

UNNAMED = "motor"
"""What a source calls its one motor unless the user names it."""
_FINGERPRINTED_BYTES = 1 << 20


def claim_baseline(plan: Plan, baselines: Baselines, *, exists: bool) -> None:
    """Note which drive `UNNAMED` is now. Raises `InputError` if its baseline is another's."""
    slots = (slot for slot in plan.sources.values() if slot.plugin)
    slot = next((slot for slot in slots if UNNAMED in slot.get().motors), None)
    if slot is None:
        return
    known, found = baselines.origin(UNNAMED), _origin(slot)
    named = "name" in slot.table or "units" in slot.table
    if known and _is_same_drive(known, found):
        found = replace(found, fingerprint=found.fingerprint or known.fingerprint)
    elif known and exists and not named and not plan.baseline_path(UNNAMED):
        raise InputError(_refusal(known, found, baselines.directory))
    if found != known:
        baselines.put_origin(UNNAMED, found)


def _is_same_drive(known: Origin, found: Origin) -> bool:
    if known.fingerprint and found.fingerprint:
        return known.fingerprint == found.fingerprint
    return known.place == found.place


def _refusal(known: Origin, found: Origin, directory: Path) -> str:
    owner = f"{known.place}, not to {found.place}"
    if known.place == found.place:
        owner = f"what was at {known.place} before"
    return (
        f"this drive has no name, and the baseline of {UNNAMED!r} belongs to {owner}. "
        'If it is another motor, give it its own --name (name = "NAME" in a config). '
        f"If it is the same one, say so with --name {UNNAMED}. To give up that baseline, run "
        f"`agent relearn {UNNAMED} --state-dir {directory}`"
    )


def _origin(slot: Slot[Source]) -> Origin:
    kind, port, files = (slot.table.get(key) for key in ("type", "port", "files"))
    if kind == "file" and files:
        first = Path(files[0]).resolve()
        return Origin(printable(str(first)), _recording_fingerprint(first))
    if not isinstance(port, str):
        return Origin(slot.label)
    unit = f" unit {slot.table.get('unit', 1)}" if kind == "modbus" else ""
    if "://" in port:
        return Origin(port + unit)
    # Not resolved: a link is there to stay the same when the device behind it is renumbered.
    path = Path(port).absolute()
    adapter = _adapter_fingerprint(path)
    return Origin(printable(f"{path}{unit}"), adapter and adapter + unit)


def _recording_fingerprint(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.sha256(file.read(_FINGERPRINTED_BYTES)).hexdigest()
    except OSError:
        return None


def _adapter_fingerprint(port: Path) -> str | None:
    """Its USB serial number, unless another port has that too, as clones do."""
    from serial.tools import list_ports

    adapters = {
        Path(each.device): f"USB {each.vid:04x}:{each.pid:04x} {each.serial_number}"
        for each in list_ports.comports()
        if each.serial_number
    }
    own = adapters.get(port.resolve())
    return own if list(adapters.values()).count(own or "") == 1 else None
