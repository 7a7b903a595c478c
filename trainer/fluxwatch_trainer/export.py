"""Writes a network as one self-describing ONNX file with its card, and reads one back."""

import copy
import json
import logging
import warnings
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch

from fluxwatch.api import InputError, replace_file
from fluxwatch_plugins.onnx_model import CARD_KEY, ModelCard, OnnxModel, open_session
from fluxwatch_trainer.network import FaultNet

_TOLERANCE = 1e-3


def export_model(
    network: torch.nn.Module, card: ModelCard, examples: torch.Tensor, path: Path
) -> float:
    """Export `network`, and return how far ONNX strays from torch on two or more `examples`.

    A file at `path` is replaced only once that check has passed. The card is stored in the
    model, and for people at `card_path(path)`.
    """
    network = copy.deepcopy(network).float().cpu().eval()
    examples = examples.float().cpu()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (examples[:2].clone(),),
            input_names=["features"],
            output_names=["scores"],
            dynamic_shapes=({0: torch.export.Dim("windows")},),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter's notes hold stack traces with this machine's paths.
    graph = model.graph
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        del part.metadata_props[:]
    onnx.helper.set_model_props(model, {CARD_KEY: msgspec.json.encode(card).decode()})
    content = model.SerializeToString()

    with torch.no_grad():
        expected = network(examples).numpy()
    got = open_session(content).run(None, {"features": examples.numpy()})[0]
    difference = float(np.abs(got - expected).max())
    if not difference <= _TOLERANCE * max(1.0, float(np.abs(expected).max())):
        raise RuntimeError(f"the exported model differs from the trained one by {difference:.2g}")
    replace_file(path, content)
    replace_file(card_path(path), _card_page(OnnxModel(path), difference, len(examples)).encode())
    return difference


def card_path(model: Path) -> Path:
    return model.with_suffix(".card.md")


def _card_page(model: OnnxModel, difference: float, windows: int) -> str:
    card, contract = model.card, model.card.contract
    shape = " x ".join(map(str, contract.shape))
    return f"""# Model {model.identity}

- Input: `{contract.name}` features, version {contract.version}, {shape}.
- Outputs: {", ".join(f"`{label}`" for label in card.labels)}.
- Export: ONNX differs from torch by at most {difference:.1e} on {windows} windows.

## Training

The figures hold for the data named here, and may not for other motors.

```json
{json.dumps(msgspec.to_builtins(card.training), indent=2)}
```
"""


def load_network(path: Path) -> tuple[FaultNet, OnnxModel]:
    """The network inside a model that `trainer train` wrote. Only its numbers are read."""
    model = OnnxModel(path)
    network = FaultNet(model.card.contract.shape, len(model.card.labels))
    stored = onnx.load(path, "protobuf", load_external_data=False).graph.initializer
    weights = {
        tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in stored
        if tensor.name in network.state_dict()
    }
    try:
        network.load_state_dict(weights)
    except RuntimeError:
        raise InputError(
            f"{path}: not the network that this `trainer train` makes; start from the shipped model"
        ) from None
    return network.eval(), model
