"""The training loop: seeded, resumable, on CUDA if there is one, shared among torchrun's team."""

import copy
import io
import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import track
from torch import Tensor, nn

from fluxwatch.api import InputError, Json
from fluxwatch_trainer import checkpoint, team
from fluxwatch_trainer.generative.device import best_device
from fluxwatch_trainer.network import FaultNet

_CHECKPOINT_FORMAT = 1
_TRIAL_EPOCHS = 2
_MIXED_TOLERANCE = 1.01
"""bfloat16 is as accurate if its validation loss is at most this many times float32's."""


@dataclass(frozen=True, slots=True)
class Examples:
    images: Tensor
    targets: Tensor
    """`[window, label]`, from 0 to 1."""
    weights: Tensor
    """`[window, label]`; zero where a window says nothing about a label."""

    def __len__(self) -> int:
        return len(self.images)

    def __iter__(self) -> Iterator[Tensor]:
        return iter((self.images, self.targets, self.weights))

    def rows(self, chosen: Tensor) -> "Examples":
        return Examples(*(part[chosen] for part in self))

    def to(self, device: torch.device) -> "Examples":
        return Examples(*(part.to(device) for part in self))

    @classmethod
    def joined(cls, *parts: "Examples") -> "Examples":
        return cls(*(torch.cat(columns) for columns in zip(*parts, strict=True)))


@dataclass(frozen=True, slots=True)
class Schedule:
    epochs: int
    seed: int
    learning_rate: float = 3e-3
    batch: int = 512
    """Over the whole team, so that the number of processes does not change the recipe."""


class _Loss(nn.Module):
    """A module, since DistributedDataParallel shares the gradients of `forward` alone."""

    def __init__(self, network: FaultNet, mixed: bool) -> None:
        super().__init__()
        self.network, self.mixed = network, mixed

    def forward(self, images: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed):
            logits = self.network.logits(images)
        return nn.functional.binary_cross_entropy_with_logits(logits.float(), targets, weights)


class Run:
    """A network on its way through a schedule. It and the examples lie on one device."""

    def __init__(self, network: FaultNet, examples: Examples, schedule: Schedule, mixed: bool):
        self._network, self._examples, self._batch = network.train(), examples, schedule.batch
        self._loss: nn.Module = _Loss(network, mixed)
        if team.size() > 1:
            self._loss = nn.parallel.DistributedDataParallel(self._loss)
        steps = schedule.epochs * -(-len(examples) // schedule.batch)
        self._optimizer = torch.optim.AdamW(network.parameters(), weight_decay=1e-3, fused=True)
        self._rates = torch.optim.lr_scheduler.OneCycleLR(
            self._optimizer, schedule.learning_rate, steps + 1, pct_start=0.1
        )
        self._shuffle = torch.Generator().manual_seed(schedule.seed)
        self.mixed, self.epochs_done = mixed, 0

    def epoch(self) -> None:
        order = torch.randperm(len(self._examples), generator=self._shuffle)
        for batch in torch.split(order.to(self._examples.images.device), self._batch):
            self.step(batch)
        self.epochs_done += 1

    def step(self, batch: Tensor) -> None:
        """Nothing here reads a value back from the device, so the host runs ahead of a GPU."""
        own = batch[team.rank() :: team.size()]
        # The team's gradients are averaged, but its shares of a batch may be uneven.
        share = team.size() * len(own) / len(batch)
        loss = share * self._loss(*self._examples.rows(own))
        self._optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        self._optimizer.step()
        self._rates.step()

    def save(self) -> bytes:
        content = io.BytesIO()
        state = {name: part.state_dict() for name, part in self._parts().items()}
        progress = {"epochs_done": self.epochs_done, "shuffle": self._shuffle.get_state()}
        torch.save({**state, **progress, "mixed": self.mixed}, content)
        return content.getvalue()

    def restore(self, saved: Json) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(saved[name])
        self._shuffle.set_state(saved["shuffle"])
        self.epochs_done = saved["epochs_done"]

    def _parts(self) -> dict[str, Any]:
        return {"network": self._network, "optimizer": self._optimizer, "rates": self._rates}


def fit(
    network: FaultNet,
    examples: Examples,
    schedule: Schedule,
    validation: Examples | None = None,
    checkpoints: Path | None = None,
    description: str | None = "Training",
) -> Json:
    """Train `network` in place, leave it on the CPU, and say how it was trained.

    `validation` decides on mixed precision. Each epoch is saved in the folder `checkpoints`, and
    a run with the same network, examples and schedule goes on from there.
    """
    device = best_device()
    torch.backends.cudnn.deterministic = True
    console = Console(stderr=True, quiet=not (description and team.leads()))
    path = checkpoints and checkpoints / _checkpoint_name(network, examples, schedule)
    saved = team.from_leader(lambda: _load_checkpoint(path)) if path else None
    network.to(device)
    examples = examples.to(device)
    if saved:
        mixed = saved["mixed"]
    elif validation and device.type == "cuda" and all(team.gather(_has_bfloat16())):
        mixed = mixed_is_as_accurate(network, examples, schedule, validation.to(device))
    else:
        mixed = False
    run = Run(network, examples, schedule, mixed)
    if saved:
        run.restore(saved)
        console.print(f"Resuming after epoch {run.epochs_done} of {schedule.epochs}.")
    for _ in track(
        range(run.epochs_done, schedule.epochs),
        f"{description} on {device.type}",
        total=schedule.epochs,
        completed=run.epochs_done,
        console=console,
        refresh_per_second=1,
        disable=console.quiet,
    ):
        run.epoch()
        if path and team.leads():
            checkpoint.store(path, run.save())
    network.cpu().eval()
    precision = "bfloat16 and float32" if mixed else "float32"
    return {"device": device.type, "processes": team.size(), "precision": precision}


def mixed_is_as_accurate(
    network: FaultNet, examples: Examples, schedule: Schedule, validation: Examples
) -> bool:
    """Train two copies briefly, one in each precision, and judge both in float32, as exported."""
    brief = Schedule(_TRIAL_EPOCHS, schedule.seed, schedule.learning_rate, schedule.batch)
    losses: dict[bool, float] = {}
    for mixed in (False, True):
        trial = copy.deepcopy(network)
        run = Run(trial, examples, brief, mixed)
        for _ in range(brief.epochs):
            run.epoch()
        losses[mixed] = loss_of(trial, validation)
    as_accurate = losses[True] <= _MIXED_TOLERANCE * losses[False]
    return team.gather(as_accurate)[0]


@torch.no_grad()
def loss_of(network: FaultNet, examples: Examples) -> float:
    return float(_Loss(network, mixed=False)(*examples))


def _has_bfloat16() -> bool:
    return bool(torch.cuda.is_bf16_supported(including_emulation=False))


def _checkpoint_name(network: FaultNet, examples: Examples, schedule: Schedule) -> str:
    tensors = (*network.state_dict().values(), *examples)
    contents = [tensor.contiguous().numpy().data for tensor in tensors]
    return f"run-{checkpoint.digest([f'{_CHECKPOINT_FORMAT} {schedule}'.encode(), *contents])}.pt"


def _load_checkpoint(path: Path) -> Json | None:
    if not path.exists():
        return None
    try:
        # Tensors and plain values only: the file cannot run code.
        saved: Json = torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, EOFError, KeyError, RuntimeError, pickle.UnpicklingError):
        raise InputError(f"{path}: not a usable checkpoint; delete it to start again") from None
    return saved
