"""Finding the rows that belong to one customer, device or patient, from the values alone."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jurybox.checked import Floats, Ints
from jurybox.features.fingerprints import fingerprints
from jurybox.features.kinds import FEW_ROWS, may_identify
from jurybox.training.columns import Columns
from jurybox.training.copies import find_copies
from jurybox.training.twins import LARGEST_SHARE, Sample, Twins

_CERTAIN = 4  # The z that chance exceeds in 1 column of 30,000.
_ALIKE = 0.25
_NEARLY_ALWAYS = 0.75
_LARGEST_GROUP = 0.2  # of the rows, beyond which folds cannot be even
_MOST_TRAITS = 5


@dataclass
class Grouping:
    """The rows that must stay together, and the columns that say so."""

    groups: Ints | None = None
    copies: Ints | None = None  # equal for the copies of a row
    shared: list[int] = field(default_factory=list)  # Rows share a value in any of these,
    traits: list[int] = field(default_factory=list)  # or in all of these.

    def join(self, groups: Ints) -> bool:
        """Keep these together too, unless that chains much of the table into one group."""
        joined = union([groups] if self.groups is None else [self.groups, groups])
        if is_fit := np.bincount(joined).max() <= max(2, _LARGEST_GROUP * len(joined)):
            self.groups = joined
        return bool(is_fit)


def union(groupings: list[Ints]) -> Ints:
    """Rows are in one group if a chain of shared values links them. Numbered by their first row."""
    rows = np.arange(len(groupings[0]))
    firsts = []
    for groups in groupings:
        first = np.empty(groups.max() + 1, np.int64)
        first[groups[::-1]] = rows[::-1]
        firsts.append(first[groups])
    if len(firsts) == 1:
        return np.take(np.cumsum(firsts[0] == rows) - 1, firsts[0])
    ends = np.tile(rows, len(firsts)), np.concatenate(firsts)
    links = sparse.coo_array((np.ones(len(ends[0]), bool), ends), (len(rows), len(rows)))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def find_groups(columns: Columns) -> Grouping:
    """Copies; then columns of identifiers; and failing those, traits that tell people apart."""
    sample, found = (
        Sample.of(columns.matrix, columns.labels, columns.schema.is_category),
        Grouping(),
    )
    copies = find_copies(columns.matrix, columns.labels, sample)
    if copies is not None and found.join(copies):
        found.copies = found.groups
    twins = {at: Twins(sample, columns.values(at, sample.rows)) for at in columns.searched}
    keys = [at for at, each in twins.items() if _identifies(columns, at, each)]
    for at in sorted(keys, key=lambda at: (at in columns.features, -twins[at].repetition)):
        adds = found.groups is None or _adds_to(
            found.groups, sample, columns.values(at, sample.rows)
        )
        if adds and found.join(_numbered(columns.values(at))):
            found.shared.append(at)
    if not found.shared:
        _find_traits(columns, sample, found, twins)
    return found


def _numbered(values: Floats) -> Ints:
    """A gap, and a value that stands for "unknown" in much of the table, link no rows."""
    distinct, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    links = (~np.isnan(distinct) & (sizes <= max(2, LARGEST_SHARE * len(values))))[groups]
    return np.where(links, groups, len(distinct) + np.arange(len(values)))


def _is_common(values: Floats) -> bool:
    """Whether most rows with a value have a twin, and they are a fair part of the table."""
    sizes = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    is_twin = (sizes > 1) & (sizes <= LARGEST_SHARE * len(values))
    return bool(sizes[is_twin].sum() > max(sizes.sum() / 2, len(values) / 4))


def _identifies(columns: Columns, at: int, twins: Twins) -> bool:
    """Whether each value names one thing, and is not a kind that new rows will have too.

    Towns and products also have outcomes and features of their own. So the more rows a value has,
    the more it takes.
    """
    kind, is_few = columns.kind(at), twins.size <= FEW_ROWS
    repetition = twins.repetition if twins.certainty >= _CERTAIN else 0.0
    is_text = kind == "category"
    if kind == "date" or twins.repeated < 10 or not (is_text or repetition):
        return False
    is_coded = is_text and _are_codes(columns, at)
    if twins.repeated < 20 and not is_coded:
        return False
    own = [columns.features[at]] if at in columns.features else []
    is_alike = twins.likeness(own) >= _ALIKE
    if is_few:
        is_enough = is_alike or repetition > 0
    elif is_alike:
        is_enough = is_coded or repetition >= 0.25
    else:
        is_enough = repetition >= _NEARLY_ALWAYS and (is_coded or not is_text)
    if not is_enough:
        return False
    values, is_named = columns.values(at), may_identify(columns.name(at))
    # A number that measures something may group rows too, but as a trait.
    if not is_text and (values % 1 > 0).any():
        return False
    if not is_text and at in columns.features and not _are_serial(values, columns.labels):
        return False
    return (repetition >= _NEARLY_ALWAYS and (is_named or is_alike)) or _is_common(values)


def _are_codes(columns: Columns, at: int) -> bool:
    """Whether the cells look made up to name things, as P07 and an email address do."""
    cells = columns.table.column(at).head(1000).drop_nulls().cast(str)
    return 2 * int(cells.str.contains(r"[0-9@]").sum()) > len(cells)


def _are_serial(values: Floats, labels: Ints) -> bool:
    """Whether whole numbers count things off, or were drawn evenly from a range and say nothing."""
    distinct, first = np.unique(values, return_index=True)
    first, distinct = first[~np.isnan(distinct)], distinct[~np.isnan(distinct)]
    count, span = len(distinct), distinct[-1] - distinct[0]
    if span < 1.1 * count and (count > 130 or distinct[0] % 100 <= 1):
        return True
    places = np.linspace(0, 1, count)
    # Kolmogorov's distance from an even spread, and each class's z for its mean place.
    is_even = np.abs((distinct - distinct[0]) / span - places).max() < 2 / math.sqrt(count)
    sizes = np.maximum(1, np.bincount(labels[first]))
    trends = np.bincount(labels[first], places - 0.5) / np.sqrt(
        sizes * (1 - sizes / count + 1e-9) / 12
    )
    return bool(count > 130 and is_even and np.abs(trends).max() < 3)


def _adds_to(groups: Ints, sample: Sample, values: Floats) -> bool:
    """Whether the column is another name for these groups, or its twins across them still agree."""
    chosen = _one_of_each([groups[sample.rows], values])
    across = Twins(sample.take(chosen), values[chosen])
    if across.size < 1.05:
        return True
    return across.certainty >= (2 if across.repetition >= 0.5 else _CERTAIN)


def _one_of_each(keys: Iterable[Floats | Ints]) -> Ints:
    """The first row of each combination, in order."""
    prints = fingerprints(np.column_stack(list(keys)))
    return np.sort(np.unique(prints, return_index=True)[1])


def _find_traits(
    columns: Columns, sample: Sample, found: Grouping, twins: dict[int, Twins]
) -> None:
    """Start from the column whose twins agree best, and add the features that twins tend to share.

    One person's rows share height, age and town, and then agree in the rest and in their labels.
    """
    traits = [max(twins, key=lambda at: twins[at].certainty)]
    if twins[traits[0]].certainty < 3:
        return
    originals: Ints | slice = slice(None)
    if found.groups is not None:
        originals = np.unique(found.groups, return_index=True)[1]
        sample = sample.take(_one_of_each([found.groups[sample.rows]]))
    values, positions = columns.values(traits[0], sample.rows), list(columns.features)
    while (each := Twins(sample, values)).repeated >= 20:
        used = [columns.features[at] for at in traits if at in columns.features]
        least = 0.25 if each.size <= FEW_ROWS else 0.5
        if (
            each.certainty >= _CERTAIN
            and each.repetition >= least
            and each.likeness(used) >= _ALIKE
        ):
            whole = np.column_stack([columns.values(at) for at in traits])
            key = np.where(np.isnan(whole).all(axis=1), np.nan, fingerprints(whole))
            is_enough = each.repetition >= _NEARLY_ALWAYS or _is_common(key[originals])
            if is_enough and found.join(_numbered(key)):
                found.traits = traits
                return
        if len(traits) == _MOST_TRAITS or (feature := each.most_shared(used)) is None:
            return
        traits.append(positions[feature])
        before, added = (
            np.unique(x, return_inverse=True)[1] for x in (values, sample.matrix[:, feature])
        )
        values = np.where(np.isnan(values), np.nan, before * float(len(values)) + added)
