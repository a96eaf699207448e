"""Choosing the two features to draw a model over."""

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.description import Described
from jurybox.errors import Problem, quoted
from jurybox.features.levels import Names
from jurybox.features.preparing import without_gaps

_MOST_COMPARED = 200  # features
_GROUPS = 6


def choose_axes(described: Described, x: str | None, y: str | None) -> tuple[str, str | None]:
    """Those given, and otherwise those that best tell the sample's classes apart."""
    features = described.model.inputs.features
    names = [feature.name for feature in features if feature.kind != "text"]
    known = Names(names)
    if texts := {x, y} & {feature.name for feature in features if feature.kind == "text"}:
        raise Problem("invalid_option", f"{quoted(texts.pop())} is text, which cannot be an axis.")
    x, y = (
        None if name is None else names[known.position(name, option)]
        for option, name in (("x", x), ("y", y))
    )
    if x is not None and x == y:
        raise Problem("invalid_option", "x and y must be different features.")
    if len(names) == 1:
        return names[0], None
    if x is None or y is None:
        ranked = [name for name in (_ranked(described) if len(names) > 2 else names) if name != y]
        x = ranked[0] if x is None else x
        y = next(name for name in ranked if name != x) if y is None else y
    return x, y


def _ranked(described: Described) -> list[str]:
    """Best first, but led by a number of many values, so that the rows spread out."""
    schema, sample = described.model.inputs, described.sample
    assert sample is not None
    worth, smooth = {}, set()
    for index in [at for at in schema.by_kind if at not in schema.of_kind["text"]][:_MOST_COMPARED]:
        feature = schema.features[index]
        values = without_gaps(feature, sample.matrix[:, index])
        if not feature.is_category and len(np.unique(values)) > 2 * _GROUPS:
            smooth.add(feature.name)
            edges = np.quantile(values, np.arange(1, _GROUPS) / _GROUPS)
            values = np.searchsorted(edges, values).astype(float)
        worth[feature.name] = _impurity(values, sample.labels.astype(int))
    ranked = sorted(worth, key=worth.__getitem__)
    leader = next((name for name in ranked if name in smooth), ranked[0])
    return sorted(ranked, key=lambda name: name != leader)


def _impurity(values: Floats, labels: Ints) -> float:
    """Gini impurity within groups of equal values, per degree of freedom: many groups cost."""
    distinct, groups = np.unique(values, return_inverse=True)
    counts = np.zeros((len(distinct), labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    within = len(labels) - ((counts**2).sum(axis=1) / counts.sum(axis=1)).sum()
    return float((within + 1) / (len(labels) - len(distinct) + 1))
