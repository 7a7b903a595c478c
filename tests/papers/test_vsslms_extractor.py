import subprocess
import sys

import msgspec
import numpy as np
import pytest

from fluxwatch.api import Block, Context, InputError, MotorFacts
from fluxwatch.registry import Registry
from fluxwatch_plugins.extractors import vsslms

TABLE = {
    "type": "vsslms",
    "input": "u_q",
    "output": "i_q",
    "taps": 6,
    "rate_hz": 1000,
    "window_seconds": 2,
}


def extractor(**settings):
    registry = Registry()
    registry.add(vsslms, "test")
    return registry.create("extractor", TABLE | settings, Context())


def squarer(u, gain=0.5, rate_hz=1000):
    return Block("m", np.arange(len(u)) / rate_hz, {"u_q": u, "i_q": u + gain * u**2})


def probe(samples=6000):
    return np.random.default_rng(0).standard_normal(samples)


def learn(made, block, extend=None):
    learner = made.learner(MotorFacts(), extend)
    learner.feed(block)
    return learner.finish()


def watcher(**settings):
    made = extractor(**settings)
    return made.watcher(learn(made, squarer(probe())))


def test_a_squarer_gives_a_flat_image_at_its_gain():
    watching = watcher()
    windows = watching.feed(squarer(probe(), gain=1.5))
    assert [window.time for window in windows] == [1.999, 3.999, 5.999]
    np.testing.assert_allclose(windows[0].features, np.full((1, 28, 28), 1.5), atol=0.01)
    assert "x3.00" in windows[0].evidence["overheating"].summary
    assert watching.images()[0].x[0] == -500


@pytest.mark.parametrize("size", [1, 37, 2500])
def test_windows_do_not_depend_on_the_cut_into_blocks(size):
    block, watching = squarer(probe()), watcher()
    cut = [w for i in range(0, len(block), size) for w in watching.feed(block.part(i, i + size))]
    whole = watcher().feed(block)
    np.testing.assert_array_equal([w.features for w in cut], [w.features for w in whole])


def test_no_window_spans_a_gap():
    block, watching = squarer(probe()), watcher()
    assert not watching.feed(block.part(0, 1500))
    rest = block.part(1600)
    assert [w.time for w in watching.feed(Block("m", rest.t, rest.channels, True))] == [
        3.599,
        5.599,
    ]


def test_a_periodic_probe_gives_one_image_wherever_the_window_starts():
    u = np.tile(probe(2000), 2)
    block = Block("m", np.arange(4000) / 1000, {"u_q": u, "i_q": np.tanh(u) + 0.3 * u**2})
    first, late = (watcher(periodic=True).feed(block.part(start))[0] for start in (0, 777))
    np.testing.assert_allclose(first.features, late.features, rtol=1e-4)


def test_a_weak_probe_is_reported_and_not_classified():
    (window,) = watcher().feed(squarer(0.1 * probe(2000)))
    assert window.features is None
    assert "too little excitation" in window.not_assessed["overheating"]


def test_learning_without_a_probe_says_so():
    with pytest.raises(InputError, match="too little excitation"):
        learn(extractor(), squarer(np.ones(6000)))


def test_extending_a_baseline_weighs_both_parts():
    made = extractor()
    extended = learn(made, squarer(probe(2000), gain=2.5), learn(made, squarer(probe())))
    assert extended.quantities["h2_peak"].value == pytest.approx(1.0, abs=0.01)


def test_a_damaged_baseline_is_refused():
    made = extractor()
    baseline = learn(made, squarer(probe()))
    for change in ({"format": 2}, {"means": {}}):
        with pytest.raises(InputError, match="learn the motor again"):
            made.watcher(msgspec.structs.replace(baseline, data=baseline.data | change))


def test_data_that_do_not_fit_the_settings_are_refused():
    with pytest.raises(InputError, match="come at 500 Hz"):
        learn(extractor(), squarer(probe(), rate_hz=500))
    with pytest.raises(InputError, match="no i_d"):
        learn(extractor(input="i_d"), squarer(probe()))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input": "uq"}, "did you mean 'u_q'"),
        ({"input": "i_q"}, "same channel"),
        ({"taps": 60}, "raise window"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        extractor(**settings)


def test_a_model_for_other_settings_does_not_match():
    assert extractor().contract == extractor().contract != extractor(taps=7).contract


def test_offering_the_plugins_and_the_commands_loads_nothing_heavy():
    code = (
        "import sys, fluxwatch_plugins.extractors.vsslms, fluxwatch_plugins.extractors.vae,"
        "fluxwatch_trainer.studies.cli;"
        "print({'numba', 'torch', 'onnxruntime', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
