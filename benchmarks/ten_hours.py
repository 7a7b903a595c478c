"""The memory of `agent diagnose` on a long recording. It takes minutes, and 5 GB of disk."""

from measure import Row

from recordings import diagnose, record


def rows(folder):
    yield Row("`agent diagnose`, 10 hours at 2 kHz", diagnose(folder, record(folder, 600))[1])
