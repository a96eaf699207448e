"""A request's rows as a matrix with labels, weights and folds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from jurybox.arrays import Floats, Ints
from jurybox.description import Notice, notice
from jurybox.errors import Problem, listed, quoted
from jurybox.options import Label, TrainOptions
from jurybox.settings import Settings
from jurybox.tables.encoding import raw_matrix
from jurybox.tables.frame import FrameTable, gather
from jurybox.tables.kinds import learn
from jurybox.tables.labels import NO_LABEL, ClassIndex, classes_of, count_labels, require_one_each
from jurybox.tables.schema import Schema
from jurybox.tables.table import Table
from jurybox.tables.text import MISSING_MARKS, folded
from jurybox.training.columns import Roles, choose_features
from jurybox.training.folds import Dataset, hold_out


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    groups: Ints | None
    group_name: str | None
    test: tuple[FrameTable, Ints] | None  # the held-out rows and their labels
    notices: list[Notice]


def prepare(
    pieces: Iterator[Table], options: TrainOptions, like: Schema | None, settings: Settings
) -> Prepared:
    first = next(pieces)
    roles = Roles.of([first.name(at) for at in range(first.width)], options, like)
    if isinstance(first, FrameTable):
        files = (each.as_frame(()) for each in chain([first], pieces))
        table = gather(files, roles.as_text, settings)
        source: Table = table
    else:
        nested = (at for at in roles.possible_groups if isinstance(first.cell(0, at), list | dict))
        unwanted = set(nested) - set(roles.candidates)
        table, source = first.as_frame([at for at in roles.needed if at not in unwanted]), first
    classes, labels = _labels(source, roles, options, settings)
    weights = _weights(table, roles, options)

    notices = table.notices
    for unused, reason in ((labels == NO_LABEL, "no label"), (weights == 0, "a weight of 0")):
        if count := int(unused.sum()):
            where = table.where(int(unused.argmax()))
            message = f"{count:,} rows with {reason} were left out; the first is {where}."
            notices.append(notice("rows_ignored", message, count=count))
    if len(used := np.flatnonzero((labels != NO_LABEL) & (weights > 0))) < table.height:
        table, weights = table.rows(used), weights[used]
        present, labels = np.unique(labels[used], return_inverse=True)
        classes = [classes[index] for index in present]
    _check_classes(classes, table.height, notices)
    if options.cv and weights.max() > 5 * weights.min():
        message = (
            "The weights shape the fit, but folds split whole rows and each row counts once in "
            "the scores. If a row stands for many cases, the scores say little."
        )
        notices.append(notice("unweighted_scores", message))

    kinds, group = choose_features(table, roles, options, like)
    groups = None if group is None else _groups(table, group)
    test = None
    if options.test_size:
        kept, held = hold_out(labels, groups, options.test_size, options.seed)
        test = table.rows(held), labels[held]
        test[0].notices = []  # what was assumed in reading these rows is in the model already
        table, labels, weights = table.rows(kept), labels[kept], weights[kept]
        groups = None if groups is None else groups[kept]

    features = [learn(table, position, feature) for position, feature in kinds.items()]
    for feature in features:
        if count := len(feature.pooled):
            message = (
                f"{count:,} rare levels of column {quoted(feature.name)} share the term (other)."
            )
            notices.append(notice("levels_pooled", message, feature.name, count))
    target = None if roles.target is None else roles.names[roles.target]
    schema = Schema(columns=roles.names, target=target, features=features)
    dataset = Dataset.of(schema, classes, _matrix(schema, table), labels, weights)
    return Prepared(dataset, groups, None if group is None else roles.names[group], test, notices)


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
        weights = table.numbers([roles.weight])[:, 0]
    elif isinstance(options.sample_weight, list):
        require_one_each(len(options.sample_weight), table.height, "sample_weight")
        weights = np.array(options.sample_weight)
    else:
        return np.ones(table.height)
    if len(bad := np.flatnonzero(~((weights == 0) | ((weights >= 1e-30) & (weights <= 1e30))))):
        raise Problem(
            "unreadable_cell",
            f"The weight of {table.where(int(bad[0]))} must be 0, or from 1e-30 to 1e30.",
        )
    return weights


def _groups(table: FrameTable, position: int) -> Ints:
    """A number for each row's group. A row with no value is a group of its own."""
    column = table.column(position)
    if column.dtype == pl.String:
        column = column.str.strip_chars().str.to_lowercase().replace("", None)
    ranks = column.rank("dense").cast(pl.Int64).fill_null(-1).to_numpy(writable=True)
    return np.where(ranks < 0, -1 - np.arange(len(ranks)), ranks)


def _matrix(schema: Schema, table: FrameTable) -> Floats:
    matrix, step = np.empty((table.height, len(schema.features))), 1 + 2**20 // table.width
    for start in range(0, table.height, step):
        matrix[start : start + step] = raw_matrix(schema, table.rows(slice(start, start + step)))
    return matrix
