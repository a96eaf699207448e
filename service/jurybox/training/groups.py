"""Finding the rows that belong to one customer, device or patient, from the values alone."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jurybox.checked import Floats, Ints
from jurybox.features.fingerprints import fingerprints
from jurybox.training.columns import Columns
from jurybox.training.copies import find_copies
from jurybox.training.identifiers import Verdict, judge
from jurybox.training.traits import find_traits
from jurybox.training.twins import CERTAIN, NEARLY_ALWAYS, Sample, Twins, are_links

_LARGEST_GROUP = 0.2  # of the rows, beyond which folds cannot be even


@dataclass
class Grouping:
    """The rows that must stay together, and the columns that say so."""

    groups: Ints | None = None
    copies: Ints | None = None  # equal for the copies of a row
    shared: list[int] = field(default_factory=list)  # Rows share a value in any of these,
    traits: list[int] = field(default_factory=list)  # or in all of these.
    identifiers: list[int] = field(default_factory=list)  # those of `shared` that are no features
    has_one_label: bool = False  # whether a group's label hardly ever changes

    def join(self, groups: Ints, twins: Twins | None = None) -> bool:
        """Keep these together too, unless that chains much of the table into one group."""
        parts = [groups] if self.groups is None else [self.groups, groups]
        joined = union(parts)
        largest = max(int(np.bincount(each).max()) for each in parts)
        if np.bincount(joined).max() > max(largest, _LARGEST_GROUP * len(joined)):
            return False
        self.groups = joined
        self.has_one_label |= twins is not None and twins.sure_repetition >= NEARLY_ALWAYS
        return True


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
    is_category = np.array([columns.kind(at) == "category" for at in columns.features])
    sample = Sample.of(columns.matrix, columns.labels, is_category)
    found = Grouping()
    if (copies := find_copies(columns.matrix, columns.labels, sample)) is not None:
        found.groups = found.copies = union([copies])
    twins = {at: Twins(sample, columns.values(at, sample.rows)) for at in columns.searched}
    for at in sorted(twins, key=lambda at: (at in columns.features, -twins[at].repetition)):
        if (verdict := judge(columns, at, twins[at])) is Verdict.CATEGORY:
            continue
        is_news = _adds_to(found.groups, sample, columns.values(at, sample.rows))
        if is_news and found.join(_numbered(columns.values(at)), twins[at]):
            found.shared.append(at)
            found.identifiers += [at] * (verdict is Verdict.IDENTIFIER)
    first = max(twins, key=lambda at: twins[at].certainty)
    if not found.shared and twins[first].certainty >= 3:
        _add_traits(found, columns, sample, first)
    return found


def _add_traits(found: Grouping, columns: Columns, sample: Sample, first: int) -> None:
    originals: Ints | slice = slice(None)
    if found.groups is not None:
        originals = _first_of_each(found.groups)
        sample = sample.take(_first_of_each(found.groups[sample.rows]))
    traits = find_traits(columns, sample, first, originals)
    if traits is None:
        return
    groups, labels = _numbered(traits.values), columns.labels
    twinned = np.bincount(labels, np.bincount(groups)[groups] > 1) / np.bincount(labels)
    # Where only some classes have such twins, someone copied those and then added a column.
    if found.copies is None and traits.twins.repetition > 0.9 and twinned.min() < twinned.max() / 2:
        shared = np.flatnonzero(traits.twins.closeness > 0.8)
        copies = _numbered(fingerprints(np.column_stack([groups, columns.matrix[:, shared]])))
        found.groups = found.copies = union([copies])
    elif found.join(groups, traits.twins):
        found.traits = traits.positions


def _numbered(values: Floats) -> Ints:
    """A gap, and a value that stands for "unknown" in much of the table, link no rows."""
    distinct, groups, sizes = np.unique(values, return_inverse=True, return_counts=True)
    is_known, links = ~np.isnan(distinct), np.zeros(len(distinct), bool)
    links[is_known] = are_links(sizes[is_known], len(values))
    return np.where(links[groups], groups, len(distinct) + np.arange(len(values)))


def _adds_to(groups: Ints | None, sample: Sample, values: Floats) -> bool:
    """Whether the column is another name for these groups, or its twins across them still agree."""
    if groups is None:
        return True
    chosen = _first_of_each(fingerprints(np.column_stack([groups[sample.rows], values])))
    across = Twins(sample.take(chosen), values[chosen])
    return across.size < 1.05 or across.certainty >= (2 if across.repetition >= 0.5 else CERTAIN)


def _first_of_each(values: Floats | Ints) -> Ints:
    return np.sort(np.unique(values, return_index=True)[1])
