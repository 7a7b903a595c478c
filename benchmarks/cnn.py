"""The shipped model through the `onnx` classifier, beside the same weights in eager torch."""

from functools import partial

import numpy as np
from measure import Row, in_turns
from plain import eager_network

from fluxwatch.api import Context
from fluxwatch.registry import Registry


def rows(_folder):
    classifier = Registry.installed().create("classifier", {"type": "onnx"}, Context())
    scores, shape = eager_network()
    for batch in (1, 2, 25, 100):
        images = np.random.default_rng(0).standard_normal((batch, *shape), np.float32)
        assert np.allclose(classifier.classify(images), scores(images), atol=1e-3)
        times = in_turns(*((partial(run, images), 50) for run in (classifier.classify, scores)))
        ours, peer = (1e6 * seconds / batch for seconds in times)
        case = f"CNN, a window in a batch of {batch}"
        yield Row(case, f"{ours:.1f} µs", f"{peer:.1f} µs", f"{peer / ours:.1f}x")
