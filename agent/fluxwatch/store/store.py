"""All the parts of one state directory."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from fluxwatch.config import Limits
from fluxwatch.store.baselines import Baselines
from fluxwatch.store.database import Database
from fluxwatch.store.directory import exclusive
from fluxwatch.store.history import History
from fluxwatch.store.records import Records
from fluxwatch.store.waveforms import WaveformWriter


@dataclass(frozen=True, slots=True)
class Store:
    directory: Path
    database: Database
    records: Records
    baselines: Baselines
    history: History
    waveforms: WaveformWriter


@contextmanager
def open_store(directory: Path, limits: Limits) -> Iterator[Store]:
    """Refuses a directory that another agent holds. Commits what is staged on the way out."""
    with exclusive(directory), closing(Database(directory)) as database:
        waveforms = WaveformWriter(directory, limits.waveform_megabytes)
        history = History(database, limits.alert_history)
        try:
            yield Store(
                directory, database, Records(database), Baselines(database), history, waveforms
            )
            database.commit()
        finally:
            waveforms.close(0)
