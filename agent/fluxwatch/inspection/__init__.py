"""A first look at a motor's signals: timing, channels, and likely wiring and unit mistakes."""

from fluxwatch.inspection.report import ChannelRange, Inspection, inspect_signals

__all__ = ["ChannelRange", "Inspection", "inspect_signals"]
