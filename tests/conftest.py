import pytest

from mosquitto import Broker


@pytest.fixture
def broker(tmp_path_factory):
    """A running Mosquitto: `.url`, `.port`, `.stop()`, `.start()`, `.subscribe(topic_filter)`."""
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
