"""Finding one person's rows, where no column names the person, by the values that they share."""

from typing import NamedTuple

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.features.fingerprints import fingerprints
from jurybox.features.kinds import FEW_ROWS
from jurybox.training.columns import Columns
from jurybox.training.twins import ALIKE, NEARLY_ALWAYS, Sample, Twins, linked_share

_MOST_TRAITS = 5


class Traits(NamedTuple):
    """The columns, a number for each row's values in them, and the twins that this makes."""

    positions: list[int]
    values: Floats
    twins: Twins


def find_traits(
    columns: Columns, sample: Sample, first: int, originals: Ints | slice
) -> Traits | None:
    """Start from one column, and add the features that twins tend to share.

    One person's rows share height, age and town, and then agree in the rest and in their labels.
    `originals` are the rows that are not copies.
    """
    traits, values = [first], columns.values(first, sample.rows)
    while (twins := Twins(sample, values)).repeated >= 20:
        used = [columns.features[at] for at in traits if at in columns.features]
        is_few, has_one_label = twins.size <= FEW_ROWS, twins.sure_repetition >= NEARLY_ALWAYS
        is_alike = (
            twins.sure_repetition >= (0.25 if is_few else 0.5) and twins.likeness(used) >= ALIKE
        )
        # A model can remember a number that fixes the label, though nothing else goes with it.
        is_key = has_one_label and is_few and traits == [first] and columns.kind(first) == "number"
        if is_alike or is_key:
            whole = np.column_stack([columns.values(at) for at in traits])
            key = np.where(np.isnan(whole).all(axis=1), np.nan, fingerprints(whole))
            if (is_alike and has_one_label) or linked_share(key[originals]) > 0.5:
                return Traits(traits, key, twins)
        if len(traits) == _MOST_TRAITS or (feature := twins.most_shared(used)) is None:
            break
        traits.append(list(columns.features)[feature])
        values = _in_order_of_both(values, sample.matrix[:, feature])
    return None


def _in_order_of_both(values: Floats, added: Floats) -> Floats:
    """So that the near rows differ in little but the added feature."""
    major, minor = (np.unique(each, return_inverse=True)[1] for each in (values, added))
    return np.where(np.isnan(values), np.nan, major * float(len(values)) + minor)
