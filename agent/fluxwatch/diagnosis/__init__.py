"""From samples to alarms: the one path that `run`, `diagnose` and the trainer share."""
