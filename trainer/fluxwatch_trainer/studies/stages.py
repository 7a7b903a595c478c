"""Keeps the result of each step of a study on disk, so that a second run resumes the first."""

import hashlib
import io
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

from fluxwatch.api import replace_file

Arrays: TypeAlias = dict[str, NDArray[Any]]

FORMAT = 1
"""Raise it when a change of code alters results, so that stored ones are not taken for them."""


@dataclass(slots=True)
class Stages:
    folder: Path
    announce: Callable[[str], None]
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    """What each stage cost when it was computed."""

    def run(self, name: str, settings: object, compute: Callable[[], Arrays]) -> Arrays:
        """The result of `compute`. The repr of `settings` must hold all that it depends on."""
        digest = hashlib.sha256(repr((FORMAT, name, settings)).encode()).hexdigest()[:16]
        path = self.folder / f"{digest}.npz"
        if path.exists():
            self.announce(f"{name}: stored")
        else:
            self.announce(f"{name} ...")
            torch.manual_seed(0)  # so that a result does not depend on which stages ran before
            started = time.process_time()
            computed: dict[str, Any] = compute()
            content = io.BytesIO()
            np.savez(content, cpu_seconds=time.process_time() - started, **computed)
            replace_file(path, content.getvalue())
        with np.load(path) as stored:
            result = dict(stored)
        self.cpu_seconds[name] = float(result.pop("cpu_seconds"))
        return result
