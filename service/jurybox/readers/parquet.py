"""Parquet files, in pieces of bounded size."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from jurybox.errors import Problem
from jurybox.readers.frame import EXACT_INTEGERS, FrameTable
from jurybox.readers.table import File, Reading
from jurybox.settings import Settings

_PIECE_CELLS = 2_000_000


def read_parquet(
    source: bytes | Path, reading: Reading, settings: Settings
) -> Iterator[FrameTable]:
    """The file's rows, a piece at a time."""
    try:
        scan = pl.scan_parquet(
            io.BytesIO(source) if isinstance(source, bytes) else source,
            glob=False,
            hive_partitioning=False,
        )
        schema = scan.collect_schema()
        settings.check("max_columns", len(schema), "columns")
        height = scan.select(pl.len()).collect().item()
        settings.check("max_rows", height, "rows")
        if not height or not schema:
            raise Problem("invalid_rows", "The file has no rows of data.")
        start, step = 1, max(1, _PIECE_CELLS // len(schema))
        file = File(tuple(schema), reading, "row {}".format)
        for batch in scan.collect_batches(chunk_size=step):
            frame = pl.DataFrame({str(at): _plain(column) for at, column in enumerate(batch)})
            places = np.arange(start, start + frame.height)
            yield FrameTable(file, frame, places)
            start += frame.height
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise Problem("unreadable_file", f"The file is not a whole Parquet file: {cause}") from None


def _plain(column: pl.Series) -> pl.Series:
    """As floats or as text, which are all that a table holds."""
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    kind = column.dtype
    if kind == pl.Binary:
        return column.bin.encode("hex")
    if isinstance(kind, pl.Datetime):  # in UTC, as polars cannot print every zone
        column = column.to_physical().cast(pl.Datetime(kind.time_unit))
    if kind.is_nested():
        return pl.repeat("(nested)", len(column), eager=True)
    if kind == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if kind.is_numeric():
        numbers = column.cast(pl.Float64).fill_nan(None)
        if not kind.is_integer() or not (numbers.abs() >= EXACT_INTEGERS).any():
            return numbers
    return column.cast(pl.String)
