import numpy as np

from fluxwatch import api

FAULT = "torque_ripple"
CONTRACT = api.Contract("ripple ratio", version=1, shape=(1,))
WINDOW_SAMPLES = 1000
LEAST_CURRENT_A = 0.1


class Batches:
    """Regroups blocks of any size into unbroken batches of times and current magnitudes."""

    def __init__(self) -> None:
        self._held = np.empty((2, 0))

    def feed(self, block: api.Block) -> list[api.FloatArray]:
        new = np.array([block.t, np.abs(api.Layout.of(block.channels).current(block))])
        held = new if block.gap else np.hstack([self._held, new])
        cuts = range(WINDOW_SAMPLES, held.shape[1] + 1, WINDOW_SAMPLES)
        *batches, self._held = np.split(held, cuts, axis=1)
        return batches


class RippleLearner(api.Learner):
    def __init__(self, earlier_a: float) -> None:
        self._batches, self._largest_a, self._running_s = Batches(), earlier_a, 0.0

    def feed(self, block: api.Block) -> None:
        for t, current in self._batches.feed(block):
            if current.mean() > LEAST_CURRENT_A:
                self._largest_a = max(self._largest_a, float(current.std()))
                self._running_s += t[-1] - t[0]

    @property
    def running_s(self) -> float:
        return self._running_s

    def finish(self) -> api.LaneBaseline:
        if not self._largest_a:
            raise api.InputError("extractor ripple: no current flowed; learn the running motor")
        shown = {"ripple": api.Quantity(self._largest_a, "A")}
        return api.LaneBaseline({"ripple_a": self._largest_a}, shown)


class RippleWatcher(api.Watcher):
    def __init__(self, healthy_a: float) -> None:
        self._batches, self._healthy_a = Batches(), healthy_a

    def feed(self, block: api.Block) -> list[api.Window]:
        return [self._window(t, current) for t, current in self._batches.feed(block)]

    def _window(self, t: api.FloatArray, current: api.FloatArray) -> api.Window:
        time, span_s = float(t[-1]), float(t[-1] - t[0])
        if current.mean() <= LEAST_CURRENT_A:
            return api.Window(time, span_s, span_s, None, not_assessed={FAULT: "no current flows"})
        ratio = float(current.std()) / self._healthy_a
        evidence = api.Evidence(f"the current's ripple is x{ratio:.1f} its baseline", ratio, "x")
        return api.Window(time, span_s, span_s, np.array([ratio], np.float32), {FAULT: evidence})


class Learned(api.Settings, frozen=True):
    ripple_a: float


class Ripple(api.Extractor):
    contract = CONTRACT

    def learner(self, facts: api.MotorFacts, extend: api.LaneBaseline | None) -> RippleLearner:
        return RippleLearner(self._healthy_a(extend) if extend else 0.0)

    def watcher(self, baseline: api.LaneBaseline) -> RippleWatcher:
        return RippleWatcher(self._healthy_a(baseline))

    def _healthy_a(self, baseline: api.LaneBaseline) -> float:
        return api.parse_settings(baseline.data, Learned, "the ripple baseline").ripple_a
