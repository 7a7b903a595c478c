"""ONNX files as fluxwatch uses them: one file that describes itself, run on one quiet thread."""

import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fluxwatch.api import Contract, InputError, decode_stored

CARD_KEY = "fluxwatch"
CARD_FORMAT = 1
MAX_BYTES = 256 * 2**20


class ModelCard(msgspec.Struct, frozen=True, kw_only=True):
    """Stored as JSON in the model's metadata, under `CARD_KEY`."""

    format: int = CARD_FORMAT
    name: str
    labels: tuple[str, ...]
    """What each output stands for."""
    contract: Contract
    training: dict[str, Any] = {}
    """The settings and results of the run that made the model."""


def open_session(content: bytes) -> Any:
    """An onnxruntime session with no telemetry, one thread and no spinning."""
    # Official builds report to their maker unless this is set before the first import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


class OnnxModel:
    """A model file, checked against its own card."""

    def __init__(self, path: Path) -> None:
        remedy = "use a model made by `trainer`"
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path}: a model may have at most {MAX_BYTES >> 20} MB; {remedy}")
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; check the model's path") from None
        try:
            self._session = open_session(content)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{path}: not a usable ONNX model ({error}); {remedy}") from None
        card = self._session.get_modelmeta().custom_metadata_map.get(CARD_KEY)
        if card is None:
            raise InputError(f"{path}: the model does not state its labels and input; {remedy}")
        self.card = decode_stored(
            card.encode(), ModelCard, CARD_FORMAT, f"{path}: the model", remedy
        )
        self.identity = f"{self.card.name}-{hashlib.sha256(content).hexdigest()[:8]}"
        self._input = self._session.get_inputs()[0].name
        try:
            fits = self.run(np.zeros((2, *self.card.contract.shape), np.float32)).shape == (
                2,
                len(self.card.labels),
            )
        except Exception:
            fits = False
        if not fits:
            raise InputError(
                f"{path}: the network does not match its stated input and labels; {remedy}"
            )

    def run(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        outputs: NDArray[np.float32] = self._session.run(None, {self._input: features})[0]
        return outputs
