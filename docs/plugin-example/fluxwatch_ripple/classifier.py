import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import Classifier, Settings
from fluxwatch_ripple.extractor import CONTRACT, FAULT


class ThresholdSettings(Settings, frozen=True):
    ratio: float = 2.0


class Threshold(Classifier):
    contract = CONTRACT
    labels = (FAULT,)

    def __init__(self, settings: ThresholdSettings) -> None:
        self.model = f"ripple above x{settings.ratio:g}"
        self._ratio = settings.ratio

    def classify(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return (0.5 + features - self._ratio).clip(0, 1).astype(np.float32)
