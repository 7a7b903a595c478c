"""Gives out starts one after another."""


class Spacer:
    def __init__(self, unspaced_s: float) -> None:
        """After a quiet time, work of `unspaced_s` in all may start at once."""
        self._unspaced_s = unspaced_s
        self._free_at = 0.0

    def wait_s(self, now: float, length_s: float) -> float:
        """How long work that is ready `now` must wait. It then keeps the next for `length_s`."""
        start = max(self._free_at, now - self._unspaced_s)
        self._free_at = start + length_s
        return max(start - now, 0.0)
