"""JSON Schemas of the MQTT messages, generated from the types that make them."""

from typing import Any

import msgspec

from fluxwatch.messages import Alert, Health, Status
from fluxwatch.signals import CHANNEL_UNITS

_PUBLISHED = {"alert": Alert, "status": Status, "health": Health}


def json_schema(message: str) -> dict[str, Any]:
    """`message` is alert, status, health or telemetry."""
    body = _telemetry() if message == "telemetry" else msgspec.json.schema(_PUBLISHED[message])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **body}


def _telemetry() -> dict[str, Any]:
    number = {"type": ["number", "null"]}
    fields: dict[str, Any] = {
        name: {"description": unit, "anyOf": [number, {"type": "array", "items": number}]}
        for name, unit in {"t": "s", **CHANNEL_UNITS}.items()
    }
    fields["rate"] = {"description": "Hz", "type": "number", "exclusiveMinimum": 0}
    samples = {"$ref": "#/$defs/Samples"}
    return {
        "description": "The JSON that the mqtt source reads without a column map.",
        "anyOf": [samples, {"type": "array", "items": samples}],
        "$defs": {"Samples": {"type": "object", "properties": fields}},
    }
