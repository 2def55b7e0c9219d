"""From a path to bytes, unpacked; and from bytes in any encoding to UTF-8 with LF line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError, suggest
from workbench.readers import limits

STDIN = "-"
Notes = list[str]
"""What the reader of a table must know about it. Each becomes a warning that names the file."""

_CHUNK_BYTES = 1 << 22
_HEAD_BYTES = 4096
_GZIP = b"\x1f\x8b"
_PACKERS: dict[bytes, Any] = {_GZIP: gzip, rb"BZh[1-9]1AY": bz2, b"\xfd7zXZ\x00": lzma}
_MOST_GZIP_RATIO = 1032
_MARKS = {
    **{codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32"},
    **{codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"},
}
_COLOURS = re.compile(rb"\x1b\[[0-9;]*[A-Za-z]")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1e]")


def load(source: str, notes: Notes) -> bytes:
    """Return the content of a file, or of standard input."""
    try:
        data = _read_stdin() if source == STDIN else _read_file(Path(source))
    except FileNotFoundError:
        beside = [str(path) for path in Path(source).parent.glob("*") if path.is_file()]
        raise WorkbenchError(f"There is no such file. {suggest(source, beside)}") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise WorkbenchError(f"It cannot be read: {cause}.") from None
    limits.check_bytes(len(data))
    for magic, packer in _PACKERS.items():
        if re.match(magic, data):
            return _unpack(data, packer, notes)
    return data


def _read_stdin() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise WorkbenchError("Nothing is piped in. Pipe the measurements in, or name a file.")
    stream = getattr(sys.stdin, "buffer", None)
    return _read_stream(stream) if stream else sys.stdin.read(limits.MOST_BYTES + 1).encode()


def _read_file(path: Path) -> bytes:
    if path.is_dir():
        raise WorkbenchError(f"It is a folder. Name its files, as in '{path / '*.csv'}'.")
    limits.check_bytes(path.stat().st_size)
    with path.open("rb") as file:
        return file.read() if path.is_file() else _read_stream(file)


def _read_stream(stream: Any) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        limits.check_bytes(data.tell() + len(chunk))
        data.write(chunk)
    return data.getvalue()


def _unpack(packed: bytes, packer: Any, notes: Notes) -> bytes:
    data = io.BytesIO()
    try:
        if packer is gzip:  # it ends with its size, which may be false, or be a part of a cut file
            stated_bytes = int.from_bytes(packed[-4:], "little")
            if limits.MOST_BYTES < stated_bytes <= len(packed) * _MOST_GZIP_RATIO:
                _check_unpacked_size(packed, packer)
        with packer.open(io.BytesIO(packed)) as file:
            while chunk := file.read1(_CHUNK_BYTES):
                data.write(chunk)
                limits.check_bytes(data.tell())
    except EOFError:
        notes.append("The archive is cut off. It was read up to its last whole line.")
        return data.getvalue().rpartition(b"\n")[0] + b"\n"
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise WorkbenchError(f"The archive is damaged ({error}). Copy it again.") from None
    return data.getvalue()


def _check_unpacked_size(packed: bytes, packer: Any) -> None:
    """Unpack without keeping anything, so that a refusal costs no memory."""
    size_bytes = 0
    with packer.open(io.BytesIO(packed)) as file:
        try:
            while chunk := file.read1(_CHUNK_BYTES):
                size_bytes += len(chunk)
                limits.check_bytes(size_bytes)
        except EOFError:
            return


def as_text(data: bytes, encoding: str | None) -> bytes:
    """Return the text in UTF-8, with no mark at its start and with LF at the ends of lines."""
    encoding = encoding or _wide_encoding(data)
    if encoding or not data.isascii():
        data = _decode(data, encoding).replace("\ufeff", "").encode(errors="replace")
    data = data.rstrip(b"\0\x1a")  # left by a power cut, and by DOS
    if b"\r" in data:
        data = data.translate(None, b"\r") if b"\r\n" in data else data.replace(b"\r", b"\n")
    if b"\x1b" in data:
        data = _COLOURS.sub(b"", data)
    if b"\0" in data or _CONTROL.search(data, 0, _HEAD_BYTES):
        raise WorkbenchError(
            "It has control characters, so it is not text, xlsx, Parquet or .npy. "
            "If it is text, remove them, or give encoding= (--encoding)."
        )
    return data


def _wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    head = data[:_HEAD_BYTES].rstrip(b"\0")
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > 0.8 * len(high_bytes):
            return encoding
    return None


def _decode(data: bytes, encoding: str | None) -> str:
    for name in [encoding] if encoding else ["utf-8", "cp1252", "latin-1"]:
        try:
            b"\0\0\0\0".decode(name)  # refuses codecs that are not for text
            # Incremental, so that a log may end in the middle of a character.
            return codecs.getincrementaldecoder(name)().decode(data)
        except UnicodeError:
            continue
        except (LookupError, TypeError, ValueError):
            raise WorkbenchError(f"There is no encoding '{name}'. Try utf-8 or cp1252.") from None
    raise WorkbenchError(f"It is not valid {encoding}. Name another with encoding= (--encoding).")
