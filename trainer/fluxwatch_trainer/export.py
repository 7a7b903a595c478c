"""Writes a network as one self-describing ONNX file."""

import copy
import logging
import warnings
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch

from fluxwatch.api import replace_file
from fluxwatch_plugins.onnx_model import CARD_KEY, ModelCard, open_session

_TOLERANCE = 1e-3


def export_model(
    network: torch.nn.Module, card: ModelCard, examples: torch.Tensor, path: Path
) -> float:
    """Export `network`, and return how far ONNX strays from torch on two or more `examples`.

    A file at `path` is replaced only once that check has passed.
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
    return difference
