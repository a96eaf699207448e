"""A request's rows as a matrix with labels, weights and groups."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.errors import Notice, notice, quoted
from jurybox.features.kinds import learn
from jurybox.features.layout import Layout
from jurybox.features.levels import (
    Label,
)
from jurybox.features.schema import Feature, Schema
from jurybox.features.text import Texts
from jurybox.features.transforms import Take, Transform, transformed
from jurybox.learners.rows import Rows
from jurybox.metrics.scorecard import Truth
from jurybox.options import TrainOptions
from jurybox.readers.frame import FrameTable
from jurybox.readers.table import Table
from jurybox.settings import Settings
from jurybox.training.columns import Columns, blocks, matrix_of
from jurybox.training.gathering import gather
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
        layout = Layout.of(range(len(self.schema.features))).after(transforms)
        if latest is None or latest[0] != key:
            latest = self._latest = None
            latest = self._latest = key, self._transformed(transforms, len(layout.sources))
        labels, weights = self.labels[chosen], self.weights[chosen]
        return Rows(
            self.schema,
            layout,
            self.classes,
            latest[1],
            chosen,
            labels,
            weights,
            threads=threads,
            positive=self.positive,
            groups=self.groups,
        )

    def with_columns(
        self, matrix: Floats, columns: list[int], features: list[Feature]
    ) -> tuple[Dataset, Take]:
        """Just these columns of a matrix that starts as this one does, and what takes them."""
        take = Take(columns=np.array(columns))
        # The names are only for the table of coefficients, so they need not be a table's.
        schema = Schema.model_construct(columns=[], features=features)
        timed = columns.index(self.time) if self.time in columns else None
        return replace(self, schema=schema, matrix=take.apply(matrix), time=timed), take

    def groups_of(self, rows: Ints) -> Ints:
        """Where the rows are independent, each is a group of its own."""
        return rows if self.groups is None else self.groups[rows]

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
    texts: Texts  # of those rows too
    notices: list[Notice]
    started: float  # by `time.time`


def prepare(
    read: Callable[[], Iterator[Table]],
    options: TrainOptions,
    like: Schema | None,
    settings: Settings,
) -> Prepared:
    """Choose the features, and make the matrix. `read` gives the rows in pieces, from the start."""
    started, texts = time.time(), dict[float, str]()
    table, roles, classes, labels, weights = gather(read, options, like, settings)
    notices = table.notices
    kinds, named = choose_features(table, roles, options, like)
    schema = _schema(table, roles, kinds)
    matrix, places = matrix_of(schema, table, texts), {at: index for index, at in enumerate(kinds)}
    others = [at for at in roles.descriptive if at not in kinds]
    columns = Columns(table, schema, matrix, labels, places, others)
    structure = structure_of(columns, roles, options, named)

    if len(kept := _without_identifiers(columns, roles, options, structure)) < len(kinds):
        kinds, matrix = {at: kinds[at] for at in kept}, matrix.take([places[at] for at in kept], 1)
        schema = _with_features(schema, [schema.features[places[at]] for at in kept])
    held = None
    if options.test_size:
        train, test = hold_out(
            labels, structure.kept_whole, structure.times, options.test_size, options.seed
        )
        del matrix, columns
        fitted = table.rows(train)
        schema = _schema(fitted, roles, kinds)
        truth = structure.take(test).truth(labels[test], weights[test])
        held = matrix_of(schema, table.rows(test), texts), truth
        matrix, structure = matrix_of(schema, fitted, texts), structure.take(train)
        labels, weights = labels[train], weights[train]

    features = [
        each.model_copy(update={"open_ended": True})
        if structure.brings_new_levels(each, matrix[:, index])
        else each
        for index, each in enumerate(schema.features)
    ]
    notices += _pooled_levels(features)
    timed = kept.index(structure.time) if structure.time in kept else None
    schema = _with_features(schema, features)
    dataset = Dataset(schema, classes, matrix, labels, weights, structure.groups, timed)
    return Prepared(dataset, structure, held, texts, notices, started)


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
    texts = [
        at for at, index in columns.features.items() if index in columns.schema.of_kind["text"]
    ]
    unwanted = [
        at for at in structure.identifiers if not roles.is_wanted(at, options) and at not in texts
    ]
    kept = [at for at in columns.features if at not in unwanted] or list(columns.features)
    for name in (columns.name(at) for at in unwanted if at in columns.features and at not in kept):
        message = (
            f"Column {quoted(name)} was left out: it names whom a row belongs to. If new rows will "
            'have the same values, set group="" to keep it.'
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
