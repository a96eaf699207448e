"""The file that a command reads, and the one that it writes."""

import gzip
import os
import shutil
import signal
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from jurybox.errors import Problem
from jurybox.readers.payload import Payload
from jurybox.readers.table import Table
from jurybox.settings import Settings

STANDARD = Path("-")


class _JsonFile(Payload):
    """A request in a file, whose own options give way to the command's."""

    def split(self, settings: Settings) -> tuple[dict[str, Any], Any]:
        given, rows = super().split(settings)
        return given | self.fields, rows


@contextmanager
def payload_of(path: Path, fields: dict[str, Any]) -> Iterator[Payload]:
    """The readers go back and forth in a file, so a pipe or a gzip file is copied to one."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so as to clean up
    # polars has the system resume a read after Ctrl-C, which would then wait on a pipe for ever.
    signal.siginterrupt(signal.SIGINT, True)
    with ExitStack() as stack:

        def copied(source: Any) -> Path:
            copy = stack.enter_context(tempfile.NamedTemporaryFile(prefix="jurybox-"))
            shutil.copyfileobj(source, copy)
            copy.flush()
            return Path(copy.name)

        if path == STANDARD:
            path = copied(sys.stdin.buffer)
        elif not path.is_file():
            path = copied(stack.enter_context(path.open("rb")))
        if Payload(path).start().startswith(b"\x1f\x8b"):
            try:
                path = copied(stack.enter_context(gzip.open(path)))
            except gzip.BadGzipFile, EOFError, zlib.error:
                raise Problem("unreadable_file", "The gzip file is damaged or cut short.") from None
        yield (_JsonFile if Payload(path).is_json else Payload)(path, fields)


def read_ahead(tables: Iterable[Table]) -> Iterator[Table]:
    """Another core reads the next piece while this one is scored and written."""
    pieces = iter(tables)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, pieces, None)
        while (table := coming.result()) is not None:
            coming = reader.submit(next, pieces, None)
            yield table


def refuse_overwriting(source: Path, output: Path) -> None:
    """`-` counts too, since the shell may have pointed it at the same file."""
    if output != STANDARD and not output.is_file():
        return
    read = os.fstat(0) if source == STANDARD else source.stat()
    written = os.fstat(1) if output == STANDARD else output.stat()
    if read.st_size and os.path.samestat(read, written):
        raise Problem("invalid_option", "The output would overwrite the input. Name another file.")


@contextmanager
def whole_or_nothing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes its name only once it is complete."""
    if path == STANDARD:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    if path.exists() and not path.is_file():  # a pipe or a device must stay one
        with path.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".jurybox-{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
        partial.replace(target)
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
