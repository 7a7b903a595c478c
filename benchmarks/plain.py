"""The plain build that fluxwatch is measured against: readline, padasip's LMS and eager torch."""

import itertools
from collections import deque

import numpy as np
import padasip
import torch
from numpy.lib.stride_tricks import sliding_window_view

from fluxwatch_plugins.classifiers.onnx import SHIPPED_MODEL
from fluxwatch_trainer.export import load_network

TAPS = 28
WINDOWS_S = ((0.08, 0.04), (10.0, 1.0))
"""The length and the hop of the fast and the slow windows."""


def read_rows(port):
    lines = (line for line in iter(port.readline, b"") if not line.startswith(b"t"))
    return ([float(field) for field in line.split(b",")] for line in lines)


def read_teleplot(port):
    return (list(map(float, line.split(b":")[1:])) for line in iter(port.readline, b""))


def volterra_regressors(u):
    lags = sliding_window_view(np.pad(u, (TAPS - 1, 0)), TAPS)
    rows, columns = np.triu_indices(TAPS)
    regressors = np.column_stack([np.ones(len(u)), lags, lags[:, rows] * lags[:, columns]])
    return np.ascontiguousarray(regressors)


def lms(regressors, y):
    count = regressors.shape[1]
    adaptive = padasip.filters.FilterLMS(count, mu=0.2 / count, w="zeros")
    adaptive.run(y, regressors)
    return adaptive.w


def eager_network():
    """The shipped model in torch, as a function from images to scores, and an image's shape."""
    torch.set_num_threads(1)
    network, model = load_network(SHIPPED_MODEL)

    def scores(images):
        with torch.inference_mode():
            return network(torch.from_numpy(images)).numpy()

    return scores, model.card.contract.shape


class PlainMonitor:
    """From the q current to the speed: a Volterra kernel for each window, its spectrum, the CNN."""

    def __init__(self, rate_hz, history):
        self._windows = [(round(span * rate_hz), round(hop * rate_hz)) for span, hop in WINDOWS_S]
        self._samples = deque(history, maxlen=self._windows[-1][0])
        self._scores, self._shape = eager_network()

    def watch(self, pairs):
        for count, pair in enumerate(pairs, 1):
            self._samples.append(pair)
            for length, hop in self._windows:
                if count % hop == 0:
                    self._judge(np.array(list(itertools.islice(reversed(self._samples), length))))

    def _judge(self, newest_first):
        u, y = (newest_first[::-1] / np.abs(newest_first).max(axis=0)).T
        kernel = np.zeros((TAPS, TAPS))
        kernel[np.triu_indices(TAPS)] = lms(volterra_regressors(u), y)[1 + TAPS :]
        image = np.abs(np.fft.fft2(kernel))[: self._shape[1], : self._shape[2]]
        return self._scores(np.tile(image, (1, self._shape[0], 1, 1)).astype(np.float32))
