"""Recordings: CSV files of one motor's signals."""

from fluxwatch.recording.columns import Column, ColumnMap, normalise_name
from fluxwatch.recording.reader import Recording
from fluxwatch.recording.writer import RecordingWriter

__all__ = ["Column", "ColumnMap", "Recording", "RecordingWriter", "normalise_name"]
