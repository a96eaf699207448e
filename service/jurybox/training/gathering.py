"""A request's pieces as one table, with a label and a weight for each row that is usable."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from jurybox.checked import Floats, Ints
from jurybox.errors import Notice, Problem, listed, notice, quoted
from jurybox.features.decimal_marks import NumberColumn, head_proves, plain_columns
from jurybox.features.kinds import is_code
from jurybox.features.levels import (
    NO_LABEL,
    ClassIndex,
    Label,
    classes_of,
    count_labels,
    require_one_each,
)
from jurybox.features.schema import Schema
from jurybox.features.weights import checked_weights
from jurybox.options import TrainOptions
from jurybox.readers.cells import MARKS, MISSING_MARKS, folded
from jurybox.readers.frame import FrameTable, as_frame
from jurybox.readers.table import Table
from jurybox.settings import Settings
from jurybox.training.roles import Roles


class Gathered(NamedTuple):
    """The usable rows, and what the options say of their columns."""

    table: FrameTable
    roles: Roles
    classes: list[Label]
    labels: Ints
    weights: Floats


def gather(
    read: Callable[[], Iterator[Table]],
    options: TrainOptions,
    like: Schema | None,
    settings: Settings,
) -> Gathered:
    """`read` gives the rows in pieces, from the start."""
    table, source, roles = _whole_table(read, options, like, settings)
    classes, labels = _labels(source, roles, options, settings)
    weights, notices = _weights(table, roles, options), table.notices
    if len(used := _usable_rows(table, labels, weights)) < table.height:
        table, weights = table.rows(used), weights[used]
        present, labels = np.unique(labels[used], return_inverse=True)
        classes = [classes[index] for index in present]
    _check_classes(classes, table.height, notices)
    return Gathered(table, roles, classes, labels, weights)


def _whole_table(
    read: Callable[[], Iterator[Table]],
    options: TrainOptions,
    like: Schema | None,
    settings: Settings,
) -> tuple[FrameTable, Table, Roles]:
    """All the rows as one frame; a table whose labels keep their types; the columns' roles."""
    first = next(pieces := read())
    roles = Roles.of([first.name(at) for at in range(first.width)], options, like)
    if not isinstance(first, FrameTable):
        others = set(roles.descriptive) - set(roles.needed)
        flat = [at for at in sorted(others) if not {list, dict} & set(map(type, first.cells(at)))]
        return as_frame(first, roles.needed + flat), first, roles
    as_text = roles.as_text
    parts = _compacted(chain([first], pieces), as_text, settings)
    if any(_lacks_text(part, parts[-1]) for part in parts):
        # A column of numbers turned out to hold text further down, so its own text is needed.
        parts.clear()
        parts = _compacted(read(), as_text, settings)
    frame = pl.concat([part.frame for part in parts], how="vertical_relaxed", rechunk=False)
    places = np.concatenate([part.places for part in parts])
    table = FrameTable(parts[0].file, frame, places, parts[0].typed)
    return table, table, roles


def _lacks_text(piece: FrameTable, last: FrameTable) -> bool:
    pairs = zip(piece.frame, last.frame.dtypes, strict=True)
    return any(column.dtype != dtype and column.count() for column, dtype in pairs)


def _compacted(pieces: Iterable[Table], as_text: set[int], settings: Settings) -> list[FrameTable]:
    """The pieces, with floats for the columns that lose nothing by it, at under half the memory.

    The columns that stay text in any piece are added to `as_text`.
    """
    parts: list[Future[FrameTable]] = []
    with ThreadPoolExecutor(1) as pool:  # One piece is compacted while the next is read.
        cells = 0
        for piece in pieces:
            assert isinstance(piece, FrameTable)
            cells += piece.height * piece.width
            settings.check("max_memory", 20 * cells, "bytes of memory to train on these rows")
            parts.append(pool.submit(_compact, piece, as_text))
            done = parts[max(0, len(parts) - 2)].result()
            if len(parts) == 1:
                # Columns with fractions are no codes, and are read faster straight into floats.
                piece.file.floats.update(
                    at
                    for at, column in enumerate(done.frame)
                    if piece.file.marks.get(at) == {"."} and (column.head(100) % 1 > 0).any()
                )
    return [part.result() for part in parts]


def _compact(piece: FrameTable, as_text: set[int]) -> FrameTable:
    for mark in MARKS:  # What the first rows prove is kept, before their text is dropped.
        head_proves(piece, mark)
    columns = piece.frame.get_columns()
    texts = {at for at, column in enumerate(columns) if column.dtype == pl.String}
    for at, values in plain_columns(piece, dict.fromkeys(sorted(texts - as_text))).items():
        # A piece may hold nothing but NA, which is a level if other pieces hold text.
        if (values.count() or not columns[at].count()) and not is_code(columns[at], values):
            columns[at] = values
            texts.remove(at)
    as_text |= texts
    for at in texts:  # The mark of a column of text is settled later, from all its rows.
        piece.file.marks.pop(at, None)
    return FrameTable(piece.file, pl.DataFrame(columns), piece.places, piece.typed)


def _usable_rows(table: FrameTable, labels: Ints, weights: Floats) -> Ints:
    for unused, reason in ((labels == NO_LABEL, "no label"), (weights == 0, "a weight of 0")):
        if count := int(unused.sum()):
            where = table.where(int(unused.argmax()))
            message = f"{count:,} rows with {reason} were left out; the first is {where}."
            table.notices.append(notice("rows_ignored", message, count=count))
    return np.flatnonzero((labels != NO_LABEL) & (weights > 0))


def _labels(
    table: Table, roles: Roles, options: TrainOptions, settings: Settings
) -> tuple[list[Label], Ints]:
    cells: list[Any] | None = options.y
    if roles.target is not None and isinstance(table, FrameTable):
        counted = Counter(dict(table.column(roles.target).value_counts(name="\0rows").rows()))
        classes = classes_of(counted, typed=False, exact=roles.target in roles.categorical)
    else:
        cells = table.cells(roles.target) if roles.target is not None else cells or []
        require_one_each(len(cells), table.height, "y")
        typed = not isinstance(table, FrameTable)
        classes = classes_of(count_labels(cells), typed, exact=roles.target in roles.categorical)
    if not classes:
        raise Problem("invalid_labels", "No row has a label.")
    settings.check(
        "max_classes", len(classes), "classes, in what may not be a classification target,"
    )
    index = ClassIndex(classes)
    if cells is None and roles.target is not None:
        return classes, table.translated([roles.target], [index.translate])[0].astype(np.int64)
    return classes, index.indices(cells or [])


def _check_classes(classes: list[Label], rows: int, notices: list[Notice]) -> None:
    if len(classes) < 2:
        found = f"Every label is {listed(classes)}" if classes else "No row is left"
        raise Problem("invalid_labels", f"{found}, and a classifier needs two classes or more.")
    if rows >= 20 and len(classes) > 0.8 * rows:
        raise Problem(
            "invalid_labels",
            f"{rows} rows have {len(classes)} different labels, so this is not a classification "
            "target.",
        )
    for label in classes:
        if folded(label) in MISSING_MARKS - {"none", "-"}:
            message = (
                f"{quoted(label)} was taken for a class. If it means no label, leave it empty."
            )
            notices.append(notice("suspect_label", message))


def _weights(table: FrameTable, roles: Roles, options: TrainOptions) -> Floats:
    if roles.weight is not None:
        column = NumberColumn.of(table, roles.weight, truths=True)
        column.accept()
        weights = column.values.to_numpy(writable=True)
    elif isinstance(options.sample_weight, list):
        require_one_each(len(options.sample_weight), table.height, "sample_weight")
        weights = np.array(options.sample_weight)
    else:
        return np.ones(table.height)
    return checked_weights(weights, table.where)
