"""What `agent learn` and `agent diagnose` share: reading recordings, with a progress bar."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fluxwatch.config import Config
    from fluxwatch.diagnosis.lanes import Lane
    from fluxwatch.recording import Recording
    from fluxwatch.signals import Block

_PATIENCE_S = 1.0

RateOption = Annotated[
    float | None, typer.Option("--rate", metavar="HZ", help="Sample rate, for a file without t.")
]
MapOption = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="CHANNEL=COLUMN", help="Your name for a channel; repeatable."),
]
NameOption = Annotated[
    str, typer.Option("--name", metavar="MOTOR", help="Whose settings in the config apply.")
]


def configured_lanes(config: "Config") -> list["Lane"]:
    from fluxwatch.registry import Registry

    return config.build_lanes(Registry.installed())


def open_recordings(
    paths: Sequence[Path],
    rate_hz: float | None,
    columns: list[str] | None,
    config: "Config",
    name: str,
) -> list["Recording"]:
    """Options win over the settings of the config's file source for that motor."""
    from fluxwatch.recording import ColumnMap, Recording

    files = [table for table in config.sources if table.get("type") == "file"]
    table = next((each for each in files if len(files) == 1 or each.get("name") == name), {})
    items = columns or [
        f"{channel}={column}" for channel, column in table.get("columns", {}).items()
    ]
    rate_hz = table.get("rate") if rate_hz is None else rate_hz
    return [Recording(path, rate_hz=rate_hz, columns=ColumnMap.parse(items)) for path in paths]


def blocks_of(recording: "Recording") -> Iterator["Block"]:
    """Its blocks, the first marked as a gap. A bar appears on a terminal if reading takes long."""
    from dataclasses import replace

    from fluxwatch.memory import settle_memory

    settle_memory()
    blocks = _with_bar(recording) if sys.stderr.isatty() else recording
    return (block if index else replace(block, gap=True) for index, block in enumerate(blocks))


def _with_bar(recording: "Recording") -> Iterator["Block"]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    from fluxwatch.names import printable

    show_at = time.monotonic() + _PATIENCE_S
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(escape(printable(recording.path.name)), total=1.0)
    with ExitStack() as shown:
        for block in recording:
            yield block
            bar.update(task, completed=recording.fraction_read)
            if time.monotonic() > show_at and not bar.live.is_started:
                shown.enter_context(bar)
