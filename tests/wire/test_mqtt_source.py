import pytest
from paho.mqtt.publish import multiple

from fluxwatch.api import BrokerSettings, Context, InputError
from fluxwatch.registry import Registry
from fluxwatch_sim.wire.formats import Encoder, Format
from mosquitto import free_port, wait_until
from wire_support import drive, parts, reading

_encoder = Encoder(Format.FRAME, 1000.0)
FRAMES = [frame for part in parts(drive(), 50) for frame in _encoder.encode(part)]


def mqtt_source(broker_settings, **settings):
    context = Context("test", broker_settings)
    return Registry.installed().create("source", {"type": "mqtt", **settings}, context)


def publish(broker, motor, payloads, retain=False):
    topic = f"fluxwatch/motors/{motor}/telemetry"
    multiple([(topic, payload, 1, retain) for payload in payloads], "127.0.0.1", broker.port)


def publish_until_heard(broker, motor, frame, received):
    before = received.samples
    wait_until(lambda: publish(broker, motor, [frame]) or received.samples > before)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_motors_appear_retained_messages_are_ignored_and_a_restart_is_survived(broker, protocol):
    publish(broker, "stale", FRAMES[:1], retain=True)
    with reading(mqtt_source(BrokerSettings(url=broker.url, protocol=protocol))) as received:
        publish_until_heard(broker, "pump", FRAMES[0], received)
        publish(broker, "fan", FRAMES)
        wait_until(lambda: received.samples == 1050)
        broker.stop()
        wait_until(lambda: "broker" in received.problem)
        broker.start()
        publish_until_heard(broker, "pump", FRAMES[10], received)
    pump = received.of("pump")
    assert (pump.samples, pump.gaps, received.problem) == (100, 1, "")
    assert {block.motor for block in received.blocks} == {"pump", "fan"}


def test_a_broker_that_is_down_or_refuses_the_login_is_reported(broker):
    port = free_port()
    broker.stop()
    with reading(mqtt_source(BrokerSettings(url=f"mqtt://127.0.0.1:{port}"))) as received:
        wait_until(lambda: "cannot be reached" in received.problem)
        broker.extra_config = f"listener {port} 127.0.0.1\nallow_anonymous false"
        broker.start()
        wait_until(lambda: "refused the login" in received.problem)


def test_a_huge_message_is_not_even_received(broker):
    with reading(mqtt_source(BrokerSettings(url=broker.url))) as received:
        publish_until_heard(broker, "pump", FRAMES[0], received)
        publish(broker, "pump", [bytes(9 << 20), bytes(2 << 20), FRAMES[1]])
        wait_until(lambda: received.samples == 100 and received.damaged)
    assert received.damaged == 1


def test_without_a_broker_it_says_so():
    with pytest.raises(InputError, match="needs a broker address"):
        mqtt_source(None)


def test_a_topic_on_which_nothing_comes_is_named_until_something_does(broker):
    with reading(mqtt_source(BrokerSettings(url=broker.url))) as received:
        wait_until(lambda: "nothing has come on fluxwatch/motors/+/telemetry" in received.problem)
        publish_until_heard(broker, "pump", FRAMES[0], received)
        assert not received.problem


def test_tls_to_a_plain_port_is_explained(broker):
    with reading(mqtt_source(BrokerSettings(url=f"mqtts://127.0.0.1:{broker.port}"))) as received:
        wait_until(lambda: "TLS" in received.problem)
