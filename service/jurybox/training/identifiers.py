"""Whether a column names customers, devices or patients, or is a category like any other.

The rows of a town or a product are alike too, but new rows will have the same towns. So the more
rows a value has, the more signs it takes.
"""

import math
from enum import Enum, auto

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.features.kinds import FEW_ROWS, names_individuals
from jurybox.training.columns import Columns
from jurybox.training.twins import ALIKE, NEARLY_ALWAYS, Twins, linked_share

_VERY_FEW_ROWS = 10
_SEVERAL_VALUES = 20  # more than there are months, grades or stages
_MANY_VALUES = 130  # more than there are ages, hours or weeks


class Verdict(Enum):
    """What a column is taken for."""

    CATEGORY = auto()
    DOUBTFUL = auto()  # It groups the rows, and stays a feature in case new rows share its values.
    IDENTIFIER = auto()


def judge(columns: Columns, at: int, twins: Twins) -> Verdict:
    """By its twins' labels and features, the look of its values, and in a close case its name."""
    is_text, is_named = columns.kind(at) == "category", names_individuals(columns.name(at))
    least = 4 if is_named else 10 if is_text else _SEVERAL_VALUES
    if columns.kind(at) == "date" or twins.repeated < least:
        return Verdict.CATEGORY
    if not (is_text or is_named or twins.certainty >= 2.5):
        return Verdict.CATEGORY
    own = [columns.features[at]] if at in columns.features else []
    # Looking at the values costs more, and most columns fail however their values look.
    if _by_twins(twins, own, True, is_named) is Verdict.CATEGORY:
        return Verdict.CATEGORY
    is_serial = (_looks_serial if is_text else _are_serial)(columns, at, is_named)
    if not is_serial and (not is_text or twins.repeated < _SEVERAL_VALUES):
        return Verdict.CATEGORY
    verdict = _by_twins(twins, own, is_serial, is_named)
    # A few rows that share a cabin or a ticket do not make it the table's unit.
    is_clear = verdict is Verdict.CATEGORY or is_serial or twins.sure_repetition >= NEARLY_ALWAYS
    return verdict if is_clear or linked_share(columns.values(at)) > 0.5 else Verdict.CATEGORY


def _by_twins(twins: Twins, own: list[int], is_serial: bool, is_named: bool) -> Verdict:
    is_alike, repetition = twins.likeness(own) >= ALIKE, twins.sure_repetition
    has_traits = is_alike and twins.traits(own) >= 3
    has_one_label, are_many = repetition >= NEARLY_ALWAYS, twins.repeated > _MANY_VALUES
    # Among many rows a value, even a slight effect on the label is certain.
    has_signs = is_alike or repetition > (0 if twins.size <= FEW_ROWS else 0.15)
    if twins.repeated < _SEVERAL_VALUES and not (is_named or has_traits):
        is_sure = is_likely = False
    elif twins.size <= _VERY_FEW_ROWS:
        looks_it = is_serial or is_named or are_many
        is_sure = is_likely = has_one_label or has_traits or (has_signs and looks_it)
    elif twins.size <= FEW_ROWS:
        is_likely = has_traits or (has_signs and is_serial)
        is_sure = has_one_label or (has_signs and (is_named or (is_serial and are_many)))
    else:
        is_likely = (is_serial and has_traits) or (has_one_label and (is_serial or has_traits))
        is_sure = is_likely and (has_one_label or are_many)
        is_sure |= has_signs and is_named and is_serial
    return Verdict.IDENTIFIER if is_sure else Verdict.DOUBTFUL if is_likely else Verdict.CATEGORY


def _looks_serial(columns: Columns, at: int, is_named: bool) -> bool:
    """Whether the cells are email addresses, long hashes, or one prefix and a number, as P07 is."""
    cells = columns.table.column(at).head(5000).drop_nulls().cast(str).str.strip_chars().unique()
    is_made_up = cells.str.contains(r"(?i)\S@\S|^[0-9a-f-]{8,}$")
    prefixes = cells.filter(~is_made_up).str.extract(r"^(\D*)\d+$").drop_nulls()
    alike = len(prefixes) if is_named else max(prefixes.unique_counts(), default=0)
    return bool(is_made_up.sum() + alike >= 0.9 * len(cells) > 0)


def _are_serial(columns: Columns, at: int, is_named: bool) -> bool:
    """Whether whole numbers count things off, or were drawn evenly from a range and say nothing."""
    distinct, first = np.unique(columns.values(at), return_index=True)
    first, distinct = first[~np.isnan(distinct)], distinct[~np.isnan(distinct)]
    if (distinct % 1).any():
        return False
    if is_named or at not in columns.features:
        return True
    count, low, span = len(distinct), distinct[0], distinct[-1] - distinct[0]
    # Ages, heights and years have no holes either, but they start elsewhere.
    if span < 1.1 * count and (count > _MANY_VALUES or low % 100 <= 1 or low > 2100):
        return True
    return count > _MANY_VALUES and _are_drawn((distinct - low) / span, columns.labels[first])


def _are_drawn(rising: Floats, labels: Ints) -> bool:
    """By Kolmogorov's distance from an even spread, and each class's z for its mean place."""
    places, sizes = np.linspace(0, 1, len(rising)), np.maximum(1, np.bincount(labels))
    variances = sizes * np.maximum(1e-9, 1 - sizes / len(rising)) / 12
    trend = np.abs(np.bincount(labels, places - 0.5) / np.sqrt(variances)).max()
    return bool(np.abs(rising - places).max() < 2 / math.sqrt(len(rising)) and trend < 3)
