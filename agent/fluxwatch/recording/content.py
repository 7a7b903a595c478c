"""The bytes of a plain or gzip file, in pieces of bounded size that end with a line."""

from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

from isal import isal_zlib

from fluxwatch.errors import InputError

PIECE_BYTES = 1 << 20
"""How much is parsed at once, and the limit on a line's length."""

_GZIP_WINDOW_BITS = 16 + isal_zlib.MAX_WBITS
_GZIP_MAGIC = b"\x1f\x8b"


class Content:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.fraction_read = 0.0
        self.cut_short = False
        """The compressed data ended early, as it does when its writer was killed."""

    def head(self, size: int) -> bytes:
        head = b""
        for chunk in self._chunks(size):
            if len(head := head + chunk) >= size:
                break
        return head[:size]

    def lines(self, skip_bytes: int) -> Iterator[bytes]:
        """Runs of whole lines, some empty. Only the file's last line may lack its line end."""
        lines = rest = b""
        for chunk in self._chunks(PIECE_BYTES):
            if skip_bytes:
                chunk, skip_bytes = chunk[skip_bytes:], max(skip_bytes - len(chunk), 0)
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1
            if not end:
                rest += chunk
                if len(rest) > PIECE_BYTES:
                    raise InputError("a line is longer than 1 MB; export the signals as CSV")
            else:
                yield lines
                lines, rest = rest + memoryview(chunk)[:end], chunk[end:]
        yield lines + (b"" if self.cut_short else rest)

    def _chunks(self, size: int) -> Iterator[bytes]:
        file_size = max(self.path.stat().st_size, 1)
        with self.path.open("rb") as file:
            packed = file.peek(2).startswith(_GZIP_MAGIC)
            for chunk in self._unpack(file, size) if packed else iter(lambda: file.read(size), b""):
                self.fraction_read = min(file.tell() / file_size, 1.0)
                yield chunk

    def _unpack(self, file: BufferedReader, size: int) -> Iterator[bytes]:
        # A gzip file object would throw away the last data of a file that was never closed.
        packed = file.read(size)
        while packed := packed.lstrip(b"\0"):
            member = isal_zlib.decompressobj(_GZIP_WINDOW_BITS)
            while not member.eof:
                try:
                    chunk = member.decompress(packed, size)
                except isal_zlib.IsalError as error:  # type: ignore[misc]  # its stub is wrong
                    raise InputError(f"damaged gzip data ({error}); copy it again") from None
                packed = member.unused_data or member.unconsumed_tail or file.read(size)
                if chunk:
                    yield chunk
                elif not packed and not member.eof:
                    self.cut_short = True
                    return
