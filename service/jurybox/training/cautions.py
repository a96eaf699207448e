"""Warnings about a training that succeeded."""

from collections.abc import Iterator

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.description import Description
from jurybox.errors import Notice, listed, notice, quoted
from jurybox.features.preparing import without_gaps
from jurybox.training.dataset import Dataset


def leaks(dataset: Dataset) -> Iterator[Notice]:
    """The columns from which the label can all but be read off."""
    if len(dataset.labels) < 20:
        return
    size = min(len(dataset.labels), 5000)
    sample = np.random.default_rng(0).choice(len(dataset.labels), size, replace=False)
    labels, matrix = dataset.labels[sample], dataset.matrix[sample]
    if (by_guessing := size - np.bincount(labels).max()) < 5:
        return
    for index in dataset.schema.by_kind:
        feature = dataset.schema.features[index]
        values = without_gaps(feature, matrix[:, index])
        if _misses_by_value(values, labels, not feature.is_category) <= 0.02 * by_guessing:
            message = (
                f"Column {quoted(feature.name)} gives the label away by itself. If it is not "
                "known before the label is, the scores are false: name it in ignore."
            )
            yield notice("label_leak", message, feature.name)


def _misses_by_value(values: Floats, labels: Ints, is_ordered: bool) -> int:
    """The rows left wrong by the best rule from this column alone.

    For few distinct values the rule gives each its commonest class. Otherwise it gives each
    class one range of values, of that class's size, in the order of the classes' medians.
    """
    distinct, codes = np.unique(values, return_inverse=True)
    classes = int(labels.max()) + 1
    if len(distinct) <= max(2, len(values) // 10):
        counts = np.bincount(codes * classes + labels, minlength=len(distinct) * classes)
        return len(values) - int(counts.reshape(-1, classes).max(axis=1).sum())
    if not is_ordered:
        return len(values)
    present, sizes = np.unique(labels, return_counts=True)
    order = np.argsort([np.median(values[labels == label]) for label in present])
    expected = np.repeat(present[order], sizes[order])
    return int((labels[np.argsort(codes, kind="stable")] != expected).sum())


def missed_classes(description: Description) -> Iterator[Notice]:
    """The rare classes that the model mostly fails to predict."""
    confusion = np.array(description.get("evaluation", {}).get("confusion", []))
    for index, row in enumerate(confusion):
        share = row.sum() / confusion.sum()
        if 0 < share < 0.5 / len(confusion) and row[index] < row.sum() / 2:
            remedy = 'set threshold="f1"'
            if len(confusion) > 2:
                remedy = "act on a lower probability of it from /predict_proba"
            elif description["positive"] != description["classes"][index]:
                remedy = 'make it the positive class and set threshold="f1"'
            elif "threshold" in description:
                remedy = "lower the threshold"
            yield notice(
                "rare_class_missed",
                f"The class {quoted(description['classes'][index])} is {share:.1%} of the rows, "
                f"and only {row[index] / row.sum():.0%} of it is found. To find more, at the cost "
                f"of false alarms, {remedy}.",
            )


def changes(new: Description, served: Description) -> Iterator[Notice]:
    """What a client of the version being served would find different."""
    now, before = ({each["name"]: each["kind"] for each in d["features"]} for d in (new, served))
    found = [
        f"{quoted(name)} is a {kind} and was a {before[name]}"
        for name, kind in now.items()
        if before.get(name, kind) != kind
    ]
    if added := [name for name in now if name not in before]:
        found.append(f"features added: {listed(added)}")
    if removed := [name for name in before if name not in now]:
        found.append(f"features removed: {listed(removed)}")
    if not added and not removed and list(now) != list(before):
        found.append("the features are in another order")
    if repr(new["classes"]) != repr(served["classes"]):
        found.append(
            f"the classes are {listed(new['classes'])} and were {listed(served['classes'])}"
        )
    thresholds = [
        f"{each['threshold']:.4g}" if "threshold" in each else "none" for each in (new, served)
    ]
    if thresholds[0] != thresholds[1]:
        found.append("the threshold is {} and was {}".format(*thresholds))
    if "threshold" in new and "threshold" in served and new["positive"] != served["positive"]:
        found.append(f"the threshold now speaks of {quoted(new['positive'])}")
    if found:
        message = f"Compared with the version that was being served: {'; '.join(found[:20])}."
        yield notice("changed_from_served", message)
