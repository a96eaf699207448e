"""Writing frames one at a time, as CSV or as Parquet."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from jurybox.cli.display import printable
from jurybox.errors import Problem
from jurybox.operations.prediction_table import to_csv

Frames = Iterator[pl.DataFrame]


def writer_for(path: Path) -> Callable[[Frames, BinaryIO], None]:
    """The function that writes the format that the path's ending names."""
    if (suffix := path.suffix.lower()) not in ("", ".csv", ".parquet"):
        raise Problem("invalid_option", "The output's name must end in .csv or .parquet.")
    return _write_parquet if suffix == ".parquet" else _write_csv


def _write_csv(frames: Frames, file: BinaryIO) -> None:
    for index, frame in enumerate(frames):
        data = to_csv(frame, header=index == 0)
        file.write(printable(data.decode()).encode() if file.isatty() else data)


def _write_parquet(frames: Frames, file: BinaryIO) -> None:
    first, failures = next(frames), list[BaseException]()

    def source(*_: object) -> Frames:
        yield first
        try:
            yield from takewhile(lambda _: not failures, frames)
        except Exception as error:  # polars would pass it on as mere text
            failures.append(error)

    # On a thread, so that this one can still take a signal and end the frames.
    with ThreadPoolExecutor(1) as writer:
        try:
            rows = register_io_source(source, schema=first.schema)
            writer.submit(lambda: rows.sink_parquet(file)).result()
        except pl.exceptions.PolarsError as error:
            failures.append(OSError(f"The Parquet file cannot be written: {error}"))
        except BaseException as error:
            failures.append(error)
    if failures:
        raise failures[0]
