"""Learning from the training rows which transforms a member needs."""

from typing import Literal

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.features.layout import NO_TERM
from jurybox.features.schema import LARGEST, Feature, Schema
from jurybox.features.transforms import Backdate, Fill, OneHot, Transform

RARE_ROWS = 5  # Where a column has rare levels, one with fewer rows than this is among them.
BEYOND = 10 * LARGEST  # any number that a table may hold

# What becomes of a gap in a number:
#   median, drop  It takes the median.
#   indicator     It also has a term of its own.
#   either_side   The column is taken twice, with its gaps below all numbers and above them. A
#                 split can then send the gaps whichever way suits them.
type Gaps = Literal["median", "drop", "indicator", "either_side"]


def term_labels(feature: Feature) -> list[str]:
    """What each of a category's terms stands for."""
    extra = ["(other)"] * bool(feature.rare_levels) + ["(missing)"] * feature.has_missing
    return feature.levels + extra


def term_indices(feature: Feature, cells: Floats) -> Ints:
    """For a category's cells in the training matrix, the place of each among `term_labels`."""
    gap = len(feature.levels) + bool(feature.rare_levels)
    return np.where(np.isnan(cells), gap, np.minimum(cells, len(feature.levels))).astype(np.int64)


def without_gaps(feature: Feature, cells: Floats) -> Floats:
    """A column of the training matrix with the median for gaps, or a category's `term_indices`."""
    if feature.is_category:
        return term_indices(feature, cells).astype(np.float64)
    return np.nan_to_num(cells, nan=feature.median or 0.0)


def backdating(schema: Schema, matrix: Floats, rows: Ints, time: int) -> Backdate:
    """The transform for a model that is fitted to these rows, where that feature is the time."""
    dates = schema.of_kind["date"] if schema.features[time].kind == "date" else []
    last = np.fmax.reduce(matrix[rows, time], initial=-LARGEST)
    return Backdate(columns=np.array([time, *(at for at in dates if at != time)]), last=last)


def one_hot_and_filled(schema: Schema, matrix: Floats, rows: Ints, gaps: Gaps) -> list[Transform]:
    """One-hot levels, and values for gaps, learnt from just these rows of the training matrix."""
    numbers = [index for index in schema.by_kind if not schema.is_category[index]]
    values = schema.reference[numbers]
    with_gaps = [index for index in numbers if schema.features[index].has_missing]
    for at, index in enumerate(numbers):
        if schema.features[index].has_missing and gaps == "either_side":
            values[at] = -BEYOND
        elif schema.features[index].has_missing and len(rows) < len(matrix):
            known = (cells := matrix[rows, index])[~np.isnan(cells)]
            values[at] = np.median(known) if len(known) else 0.0
    if gaps == "either_side":
        numbers, values = numbers + with_gaps, np.append(values, [BEYOND] * len(with_gaps))
    flagged = with_gaps if gaps == "indicator" else []
    if numbers == list(range(len(schema.features))) and not flagged:
        return [Fill(values=values)]
    sizes, parts, first = [], [], len(numbers)
    for index in schema.of_kind["category"]:
        parts.append(_terms_of(schema.features[index], matrix[rows, index], first))
        sizes.append(len(term_labels(schema.features[index])))
        first += sizes[-1]
    for term, index in enumerate(flagged, first):
        parts.append(np.array([term if np.isnan(matrix[rows, index]).any() else NO_TERM, NO_TERM]))
        sizes.append(1)
    one_hot = OneHot(
        order=np.array(numbers + schema.of_kind["category"] + flagged),
        sizes=np.array(sizes),
        starts=np.cumsum([0, *map(len, parts)]),
        terms=np.concatenate([np.empty(0), *parts]),
    )
    return [one_hot, Fill(values=values)]


def _terms_of(feature: Feature, cells: Floats, first: int) -> Ints:
    """A category's part of `OneHot.terms`. Every fold has the same terms, though not all in use."""
    common = len(feature.levels)
    counts = np.bincount(term_indices(feature, cells), minlength=len(term_labels(feature)))
    terms = first + np.arange(len(counts))
    if feature.rare_levels:
        terms[:common][counts[:common] < RARE_ROWS] = terms[common]
    terms[counts == 0] = NO_TERM
    gap = terms[-1] if feature.has_missing else NO_TERM
    # A rare level that these rows lack must score as a common one does that they lack. Otherwise
    # a fold would learn how many rows a level is going to have.
    levels = cells[cells >= 0].astype(np.int64)
    has_rare = np.bincount(levels, minlength=common + len(feature.rare_levels))[common:] > 0
    rare = np.where(has_rare, first + common, NO_TERM)
    return np.concatenate([[gap], terms[:common], rare[:1] if has_rare.all() else rare])
