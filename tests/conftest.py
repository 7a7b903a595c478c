import os

import pytest

from mosquitto import Broker

# Each worker has one core. With more, torch's spinning threads slow it a hundredfold.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture
def broker(tmp_path_factory):
    """A running Mosquitto: `.url`, `.port`, `.stop()`, `.start()`, `.subscribe(topic_filter)`."""
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running
