"""The `onnx` classifier: a network with one score per fault."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import Classifier, Factory, Settings, hookimpl
from fluxwatch_plugins.onnx_model import OnnxModel

SHIPPED_MODEL = Path(__file__).parent / "default.onnx"


class OnnxSettings(Settings, frozen=True):
    model: str | None = None
    """The path of a model made by `trainer`; by default the shipped one."""


class OnnxClassifier(Classifier):
    def __init__(self, path: Path = SHIPPED_MODEL) -> None:
        self._network = OnnxModel(path)
        self.contract = self._network.card.contract
        self.labels = self._network.card.labels
        self.needs = self._network.card.training.get("needs", {})
        self.model = f"{self._network.identity} ({path.name})"

    def classify(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        # onnxruntime's sigmoid is an approximation that can step just outside [0, 1].
        return self._network.run(features).clip(0, 1)


def _create(settings: OnnxSettings, _context: Any) -> Classifier:
    return OnnxClassifier(Path(settings.model) if settings.model else SHIPPED_MODEL)


@hookimpl
def fluxwatch_classifiers() -> list[Factory[Classifier]]:
    return [Factory("onnx", "a CNN in an ONNX file, with a score per fault", OnnxSettings, _create)]
