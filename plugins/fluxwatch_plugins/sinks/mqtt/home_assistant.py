"""A motor as a device for Home Assistant's MQTT discovery. Its entities read the status topic."""

import hashlib
import json
import re
from typing import Any

from fluxwatch.api import BrokerSettings, Status


def discovery(prefix: str, broker: BrokerSettings, status: Status) -> tuple[str, str]:
    """The topic and the payload."""
    status_topic = broker.motor_topic(status.motor, "status")
    digest = hashlib.sha256(status_topic.encode()).hexdigest()[:8]
    device = f"fluxwatch_{re.sub(r'[^A-Za-z0-9]', '_', status.motor)}_{digest}"
    components: dict[str, dict[str, Any]] = {
        "state": {"platform": "sensor", "name": "State", "value_template": "{{ value_json.state }}"}
    }
    for fault in _fit_for_templates({*status.assessed, *status.not_assessed, *status.faults}):
        components[f"fault_{fault}"] = {
            "platform": "binary_sensor",
            "name": _title(fault),
            "device_class": "problem",
            # "None" makes it unknown: a fault that is not assessed must not show as OK.
            "value_template": f"{{{{ 'ON' if '{fault}' in value_json.faults "
            f"else 'OFF' if '{fault}' in value_json.assessed else 'None' }}}}",
        }
    for name in _fit_for_templates(set(status.estimates)):
        components[f"estimate_{name}"] = {
            "platform": "sensor",
            "name": _title(name),
            "state_class": "measurement",
            "value_template": f"{{{{ value_json.estimates.get('{name}') }}}}",
        }
    lifetime_s = round((status.valid_until - status.time).total_seconds())
    for key, component in components.items():
        component |= {"unique_id": f"{device}_{key}", "expire_after": lifetime_s}
    payload = {
        "device": {"identifiers": [device], "name": status.motor},
        "origin": {"name": "fluxwatch"},
        "state_topic": status_topic,
        "availability_topic": broker.agent_topic(status.agent, "availability"),
        "components": components,
    }
    return f"{prefix}/device/{device}/config", json.dumps(payload)


def _fit_for_templates(names: set[str]) -> list[str]:
    """Names come from models, and Home Assistant runs templates as code."""
    return sorted(name for name in names if re.fullmatch(r"[A-Za-z0-9_-]+", name))


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()
