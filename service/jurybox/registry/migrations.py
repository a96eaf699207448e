"""From each released format of a version's file to the next, as built-in values.

A step uses none of the classes that a later release may change. What it returns is checked like
any other file.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Content = dict[str, Any]


def _from_1(old: Content) -> Content:
    """In format 1 the schema filled and encoded one matrix for all the members.

    That matrix had numbers, then dates, then for each category the index of its term.
    """
    model, description = old["model"], old["description"]
    features, scorer = model["inputs"]["features"], model["scorer"]
    kinds = ["number", "date", "category"]
    order = sorted(range(len(features)), key=lambda at: kinds.index(features[at]["kind"]))
    numbers = sum(feature["kind"] != "category" for feature in features)
    shared = _transforms_of_1([features[at] for at in order], order, numbers)
    voters = [(description["estimator"]["type"], 1.0, scorer)]
    if scorer["type"] == "vote":
        weights = _array(scorer["weights"]).tolist()
        voters = list(zip(scorer["names"], weights, scorer["members"], strict=True))
    new_features = [
        {"rare_levels" if key == "pooled" else key: value for key, value in feature.items()}
        for feature in features
    ]
    results = ("fit", "coefficients", "coefficients_note", "evaluation", "search")
    return {
        "made_with": old["made_with"],
        "model": {
            "inputs": model["inputs"] | {"features": new_features},
            "classes": model["classes"],
            "members": [_member_of_1(*voter, shared, numbers) for voter in voters],
            "rule": scorer.get("rule"),
            "positive": model["positive"],
            "threshold": model["threshold"],
        },
        "record": {
            "rows": description["rows"],
            "class_counts": description.get("class_counts"),
            "estimator": description["estimator"],
            "warnings": description["warnings"],
            "results": {key: description[key] for key in results if key in description},
        },
        "options": old["options"],
        "sample": old["sample"] and _sample_of_1(old["sample"], features, order, numbers),
    }


def _terms_of_1(feature: Content) -> tuple[int, int]:
    """How many terms a category has for its levels, and how many in all."""
    for_levels = len(feature["levels"]) + bool(feature["pooled"])
    return for_levels, for_levels + feature["has_missing"]


def _transforms_of_1(ordered: list[Content], order: list[int], numbers: int) -> list[Content]:
    transforms: list[Content] = []
    if numbers < len(order) or order != sorted(order):
        terms, starts, sizes = list[int](), [0], list[int]()
        first = numbers
        for for_levels, size in map(_terms_of_1, ordered[numbers:]):
            gap = first + for_levels if size > for_levels else -1
            terms += [gap, *range(first, first + for_levels)]
            starts.append(len(terms))
            sizes.append(size)
            first += size
        parts = {"order": order, "sizes": sizes, "starts": starts, "terms": terms}
        transforms.append({"type": "one_hot"} | {key: np.array(parts[key]) for key in parts})
    medians = [feature["median"] for feature in ordered[:numbers]]
    if None not in medians:  # A model that was imported without an imputer has none.
        transforms.append({"type": "fill", "values": np.array(medians)})
    return transforms


def _member_of_1(
    name: str, weight: float, scorer: Content, transforms: list[Content], numbers: int
) -> Content:
    scorer = scorer | {"numbers": numbers}
    if scorer["type"] == "neighbours":  # It scaled its own numbers, and kept its rows unscaled.
        center, scale = _array(scorer.pop("center")), _array(scorer.pop("scale"))
        rows = scorer["rows"] = _array(scorer["rows"])
        with np.errstate(all="ignore"):
            rows[:, :numbers] = (rows[:, :numbers] - center) / scale
        transforms = [*transforms, {"type": "scale", "center": center, "scale": scale}]
    if scorer["type"] == "trees":
        scorer |= _leaves_of_1(scorer.pop("leaves"), scorer["columns"], scorer["children"])
    return {"name": name, "weight": weight, "transforms": transforms, "scorer": scorer}


def _leaves_of_1(stored: Content, columns: Content, children: Content) -> Content:
    """A matrix of leaves by classes becomes compressed rows, without repeats.

    Equal leaves have equal sums Σ x_k / (k + π). A leaf that only shares its sum is kept apart.
    """
    leaves, nodes = _view(stored, "<f8"), _view(children, "<i4").copy()
    is_leaf = _view(columns, "<i4") == -1
    if not leaves.size or (nodes[is_leaf] < 0).any():
        raise ValueError("a leaf is out of range")
    count, classes = leaves.shape
    with np.errstate(all="ignore"):
        sums = np.einsum("ij,j->i", leaves, 1 / (np.arange(classes) + np.pi))
    _, first, groups = np.unique(sums, return_index=True, return_inverse=True)
    same_as, step = first[groups], 1 + 2**18 // classes
    for start in range(0, count, step):  # in parts, since the matrix may take hundreds of MB
        part = np.arange(start, min(start + step, count))
        differs = part[(leaves[part] != leaves[same_as[part]]).any(axis=1)]
        same_as[differs] = differs
    kept, places = np.unique(same_as, return_inverse=True)
    nodes[is_leaf] = places[nodes[is_leaf]]
    rows, labels = np.nonzero(leaves)
    is_kept = same_as[rows] == rows
    rows, labels = rows[is_kept], labels[is_kept]
    return {
        "classes": classes,
        "children": nodes,
        "starts": np.searchsorted(rows, np.append(kept, count)),
        "labels": labels,
        "shares": leaves[rows, labels],
    }


def _sample_of_1(
    sample: Content, features: list[Content], order: list[int], numbers: int
) -> Content:
    """A rare level becomes the first of them, and a number's gap stays filled."""
    matrix, first = _array(sample["matrix"]), numbers
    for column in range(numbers, len(order)):
        for_levels, size = _terms_of_1(features[order[column]])
        levels = matrix[:, column] - first
        matrix[:, column], first = np.where(levels < for_levels, levels, np.nan), first + size
    return sample | {"matrix": matrix[:, np.argsort(order)]}


def _array(stored: Content) -> NDArray[np.float64]:
    return _view(stored, "<f8").copy()


def _view(stored: Content, dtype: str) -> NDArray[Any]:
    return np.frombuffer(stored["bytes"], dtype).reshape(stored["shape"])


# By the format that each step starts from.
MIGRATIONS: dict[int, Callable[[Content], Content]] = {1: _from_1}
