"""A request's rows as a matrix with labels, weights and groups."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from jurybox.checked import Floats, Ints
from jurybox.errors import Notice, Problem, listed, notice, quoted
from jurybox.features.decimal_marks import NumberColumn, head_proves, plain_columns
from jurybox.features.kinds import is_code, learn
from jurybox.features.levels import (
    NO_LABEL,
    ClassIndex,
    Label,
    classes_of,
    count_labels,
    require_one_each,
)
from jurybox.features.schema import Feature, Schema
from jurybox.features.transforms import Layout, Transform, transformed
from jurybox.features.weights import checked_weights
from jurybox.learners.rows import Rows
from jurybox.metrics.scorecard import Truth
from jurybox.options import TrainOptions
from jurybox.readers.cells import MARKS, MISSING_MARKS, folded
from jurybox.readers.frame import FrameTable, as_frame
from jurybox.readers.table import Table
from jurybox.settings import Settings
from jurybox.training.columns import Columns, blocks, matrix_of
from jurybox.training.roles import Roles, choose_features
from jurybox.training.splits import hold_out
from jurybox.training.structure import Structure, structure_of


@dataclass
class Dataset:
    """The training rows, as `Schema.encode` reads them."""

    schema: Schema
    classes: list[Label]
    matrix: Floats
    labels: Ints
    weights: Floats
    groups: Ints | None = None
    time: int | None = None  # the feature by which the rows are in order
    positive: int = 1
    # Folds and members mostly learn the same transforms, and then share one transformed matrix.
    _latest: tuple[object, Floats] | None = field(default=None, init=False)

    def rows(self, transforms: list[Transform], chosen: Ints, threads: int) -> Rows:
        """These rows for a learner, over the whole matrix as the transforms make it."""
        key, latest = [each.model_dump() for each in transforms], self._latest
        layout = Layout.after(transforms, len(self.schema.features))
        if latest is None or latest[0] != key:
            latest = self._latest = None
            latest = self._latest = key, self._transformed(transforms, len(layout.sources))
        labels, weights = self.labels[chosen], self.weights[chosen]
        return Rows(
            *(self.schema, layout, self.classes, latest[1], chosen, labels, weights),
            threads=threads,
            positive=self.positive,
            groups=self.groups,
        )

    @property
    def with_gaps(self) -> list[str]:
        """The features by which `complete` leaves rows out."""
        features = self.schema.features
        return [x.name for x in features if x.has_missing or "NA" in x.levels + x.rare_levels]

    def complete(self, rows: Ints) -> Ints:
        """Those of the rows that have no gap. The level NA is one too, as it is in R."""
        for index, feature in enumerate(self.schema.features):
            if feature.has_missing:
                rows = rows[~np.isnan(self.matrix[rows, index])]
            if "NA" in (levels := feature.levels + feature.rare_levels):
                rows = rows[self.matrix[rows, index] != levels.index("NA")]
        return rows

    def _transformed(self, transforms: list[Transform], width: int) -> Floats:
        """The matrix itself, if the transforms change nothing."""
        result = self.matrix
        for rows in blocks(*self.matrix.shape):
            block = self.matrix[rows]
            made = transformed(transforms, block)
            if result is self.matrix and made is not block:
                result = np.empty((len(self.matrix), width))
                if rows.start:
                    result[: rows.start] = self.matrix[: rows.start]
            if result is not self.matrix:
                result[rows] = made
        return result


@dataclass(frozen=True)
class Prepared:
    """All that training takes from the table."""

    dataset: Dataset
    structure: Structure
    test: tuple[Floats, Truth] | None  # the held-out rows
    notices: list[Notice]


def prepare(
    read: Callable[[], Iterator[Table]],
    options: TrainOptions,
    like: Schema | None,
    settings: Settings,
) -> Prepared:
    """Choose the features, and make the matrix. `read` gives the rows in pieces, from the start."""
    table, source, roles = _whole_table(read, options, like, settings)
    classes, labels = _labels(source, roles, options, settings)
    weights, notices = _weights(table, roles, options), table.notices
    if len(used := _usable_rows(table, labels, weights)) < table.height:
        table, weights = table.rows(used), weights[used]
        present, labels = np.unique(labels[used], return_inverse=True)
        classes = [classes[index] for index in present]
    _check_classes(classes, table.height, notices)

    kinds, named = choose_features(table, roles, options, like)
    schema = _schema(table, roles, kinds)
    matrix, places = matrix_of(schema, table), {at: index for index, at in enumerate(kinds)}
    others = [at for at in roles.descriptive if at not in kinds]
    columns = Columns(table, schema, matrix, labels, places, others)
    structure = structure_of(columns, roles, options, named)

    if len(kept := _without_identifiers(columns, roles, options, structure)) < len(kinds):
        kinds, matrix = {at: kinds[at] for at in kept}, matrix.take([places[at] for at in kept], 1)
        schema = _with_features(schema, [schema.features[places[at]] for at in kept])
    held = None
    if options.test_size:
        split = hold_out(
            labels, structure.kept_whole, structure.times, options.test_size, options.seed
        )
        train, test = split
        del matrix, columns
        schema = _schema(table.rows(train), roles, kinds)
        truth = structure.take(test).truth(labels[test], weights[test])
        held = matrix_of(schema, table.rows(test)), truth
        matrix, structure = matrix_of(schema, table.rows(train)), structure.take(train)
        labels, weights = labels[train], weights[train]

    features = [
        each.model_copy(update={"open_ended": True})
        if structure.brings_new_levels(each, matrix[:, index])
        else each
        for index, each in enumerate(schema.features)
    ]
    notices += _pooled_levels(features)
    time = kept.index(structure.time) if structure.time in kept else None
    schema = _with_features(schema, features)
    dataset = Dataset(schema, classes, matrix, labels, weights, structure.groups, time)
    return Prepared(dataset, structure, held, notices)


def _schema(table: FrameTable, roles: Roles, kinds: dict[int, Feature]) -> Schema:
    features = [learn(table, position, feature) for position, feature in kinds.items()]
    target = None if roles.target is None else roles.names[roles.target]
    return Schema(columns=roles.names, target=target, features=features)


def _with_features(schema: Schema, features: list[Feature]) -> Schema:
    return Schema(columns=schema.columns, target=schema.target, features=features)


def _without_identifiers(
    columns: Columns, roles: Roles, options: TrainOptions, structure: Structure
) -> list[int]:
    """The positions of the features, less those that only name the groups."""
    unwanted = [at for at in structure.identifiers if not roles.is_wanted(at, options)]
    kept = [at for at in columns.features if at not in unwanted] or list(columns.features)
    for name in (columns.name(at) for at in unwanted if at in columns.features and at not in kept):
        message = (
            f"Column {quoted(name)} was left out: it names whom a row belongs to. If new rows will "
            "have the same values, send group empty."
        )
        columns.table.notices.append(notice("column_ignored", message, name))
    return kept


def _pooled_levels(features: list[Feature]) -> Iterator[Notice]:
    for feature in features:
        if count := len(feature.rare_levels):
            message = (
                f"{count:,} rare levels of column {quoted(feature.name)} share the term (other)."
            )
            yield notice("levels_pooled", message, feature.name, count)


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
