from fluxwatch import testing
from fluxwatch_sim import Scenario, Simulation


def test_source():
    testing.check_source(testing.make_plugin("source", {"type": "bench"}))


def test_lane():
    healthy = Simulation(Scenario()).advance(15)
    windows = testing.check_extractor(testing.make_plugin("extractor", {"type": "ripple"}), healthy)
    testing.check_classifier(testing.make_plugin("classifier", {"type": "threshold"}), windows)


def test_sink(tmp_path):
    path = tmp_path / "alerts.jsonl"
    events = testing.check_sink(testing.make_plugin("sink", {"type": "jsonl", "path": str(path)}))
    assert len(path.read_bytes().splitlines()) == len(events)
