"""Writes what the daemon needs to run a study's model, and recordings to try it on."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from fluxwatch.api import Block, Contract, RecordingWriter, replace_file
from fluxwatch_plugins.onnx_model import ModelCard
from fluxwatch_trainer.export import export_model


class _FaultScores(nn.Module):
    """From the logits of classes that exclude each other to the daemon's score for each fault."""

    shares: Tensor

    def __init__(self, classes: Sequence[str | None], faults: Sequence[str]) -> None:
        super().__init__()
        belongs = [[float(shown == fault) for fault in faults] for shown in classes]
        self.register_buffer("shares", torch.tensor(belongs))

    def forward(self, logits: Tensor) -> Tensor:
        return logits.softmax(1) @ self.shares


def write_lane(
    folder: Path,
    extractor: Mapping[str, object],
    contract: Contract,
    classifier: nn.Module,
    classes: Sequence[str | None],
    examples: Tensor,
    training: Mapping[str, object],
) -> None:
    """Write classifier.onnx, and a config.toml that runs it behind the `extractor` table.

    `classes` names the fault that each of the classifier's outputs shows; None is healthy.
    """
    faults = tuple(dict.fromkeys(filter(None, classes)))
    name = f"{extractor['type']}-study"
    card = ModelCard(name=name, labels=faults, contract=contract, training=dict(training))
    model = (folder / "classifier.onnx").absolute()
    export_model(nn.Sequential(classifier, _FaultScores(classes, faults)), card, examples, model)
    lines = ["[[lanes]]"]
    for part, table in (
        ("extractor", extractor),
        ("classifier", {"type": "onnx", "model": str(model)}),
    ):
        # JSON's strings, numbers and booleans are also TOML's.
        pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())
        lines += ["", f"[lanes.{part}]", *pairs]
    replace_file(folder / "config.toml", "\n".join([*lines, ""]).encode())


def write_recording(path: Path, block: Block) -> None:
    with RecordingWriter(path, overwrite=True) as writer:
        writer.write(block)
