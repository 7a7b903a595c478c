"""The shipped CNN."""

import torch
from torch import nn


class FaultNet(nn.Module):
    """Images `[window, channel, row, column]` to one score per fault, each on its own."""

    def __init__(self, shape: tuple[int, ...], labels: int) -> None:
        super().__init__()
        channels, rows, columns = shape
        # No pooling: where in the image a change lies is what tells the faults apart.
        self.body = nn.Sequential(
            nn.Conv2d(channels, 24, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(24, 24, 3, stride=2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(24 * -(-rows // 4) * -(-columns // 4), 96),
            nn.ReLU(),
            nn.Linear(96, 64),
            nn.ReLU(),
        )
        self.head = nn.Linear(64, labels)

    def logits(self, images: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(self.body(images))
        return logits

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return torch.sigmoid(self.logits(images))
