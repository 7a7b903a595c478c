"""The training loop."""

from dataclasses import dataclass

import torch
from rich.console import Console
from rich.progress import track

from fluxwatch_trainer.network import FaultNet

BATCH = 512


@dataclass(frozen=True, slots=True)
class Examples:
    images: torch.Tensor
    targets: torch.Tensor
    """`[window, label]`, 0 or 1."""
    weights: torch.Tensor
    """`[window, label]`; zero where a window says nothing about a label."""


def pick_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    network: FaultNet, examples: Examples, epochs: int, seed: int, learning_rate: float = 3e-3
) -> None:
    device = pick_device()
    network.to(device).train()
    images, targets, weights = (
        t.to(device) for t in (examples.images, examples.targets, examples.weights)
    )
    batches = -(-len(images) // BATCH)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=1e-3, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, epochs * batches + 1, pct_start=0.1
    )
    shuffle = torch.Generator().manual_seed(seed)
    for _ in track(
        range(epochs),
        f"Training on {device.type}",
        console=Console(stderr=True),
        refresh_per_second=1,
    ):
        for batch in torch.randperm(len(images), generator=shuffle).to(device).split(BATCH):
            loss = torch.nn.functional.binary_cross_entropy_with_logits(
                network.logits(images[batch]), targets[batch], weights[batch]
            )
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            schedule.step()
    network.cpu().eval()
