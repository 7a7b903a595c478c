"""The `mqtt` sink: alerts, health events, retained status and availability."""

from fluxwatch.api import Context, Factory, InputError, Settings, Sink, hookimpl
from fluxwatch_plugins.sinks.mqtt.sink import MqttSink


class MqttSinkSettings(Settings, frozen=True):
    home_assistant: bool = False
    """Announce each motor through Home Assistant's MQTT discovery."""
    discovery_prefix: str = "homeassistant"

    def __post_init__(self) -> None:
        if not self.discovery_prefix or set(self.discovery_prefix) & set("+#"):
            raise ValueError("discovery_prefix must be a topic without + or #")


def _create(settings: MqttSinkSettings, context: Context) -> Sink:
    if context.broker is None:
        raise InputError("the mqtt sink has no broker: give --broker, or a [broker] table")
    discovery = settings.discovery_prefix if settings.home_assistant else None
    return MqttSink(context.broker, context.agent, discovery)


@hookimpl
def fluxwatch_sinks() -> list[Factory[Sink]]:
    return [Factory("mqtt", "Alerts, status and health to a broker", MqttSinkSettings, _create)]
