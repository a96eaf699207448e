"""The terms of a logistic model: their names, and which of them a fit has."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf

from jurybox.checked import Floats, Ints
from jurybox.errors import Problem, listed, quoted, suggestion
from jurybox.features.dates import iso_date
from jurybox.features.layout import Layout
from jurybox.features.levels import Names, Spellings
from jurybox.features.preparing import term_labels
from jurybox.features.schema import Feature, Schema
from jurybox.learners.logistic.objective import CrossEntropy
from jurybox.learners.rows import Rows
from jurybox.members import Logistic


@dataclass(frozen=True)
class Terms:
    """Some of a layout's terms: the intercept, and then in the order of the features."""

    names: list[str]
    columns: Ints  # of θ
    width: int  # of θ

    @classmethod
    def to_fit(cls, options: Logistic, rows: Rows) -> Terms:
        """All but the reference levels, and the levels that only rows left out had."""
        references, kept = _references(options, rows.schema), {0: "(intercept)"}
        in_use = _columns_in_use(rows) if options.gaps == "drop" else range(1 + rows.layout.terms)
        for index, names in enumerate(_names_by_feature(rows.schema, rows.layout)):
            columns = [column for column in names if column in in_use]
            if index in references and min(names) + references[index] not in columns:
                raise Problem(
                    "too_few_rows",
                    f"reference: no complete row has {names[min(names) + references[index]]}.",
                )
            if index in references:
                columns = [column for column in columns if column != min(names) + references[index]]
            elif rows.schema.is_category[index] and options.penalty == "none":
                columns = columns[1:]
            kept |= {column: names[column] for column in columns}
        return cls(list(kept.values()), np.array(list(kept)), 1 + rows.layout.terms)

    @classmethod
    def named(cls, names: list[str], schema: Schema, layout: Layout) -> Terms:
        """The terms of a stored fit, from the names in its table of coefficients."""
        rest = (pair for each in _names_by_feature(schema, layout) for pair in each.items())
        columns = [next(at for at, name in rest if name == wanted) for wanted in names[1:]]
        return cls(names, np.array([0, *columns]), 1 + layout.terms)

    def given(self, options: Logistic, count: int) -> Floats:
        """`initial_theta` as a θ with `count` rows."""
        values = options.initial_theta
        assert isinstance(values, list)
        lists: list[Any] = [each for each in values if isinstance(each, list)] or [values]
        if len(lists) == count - 1 and options.penalty == "none":
            lists = [[0.0] * len(self.names), *lists]
        if len(lists) != count or any(len(each) != len(self.names) for each in lists):
            raise Problem(
                "invalid_option",
                f"initial_theta needs {len(self.names)} values ({listed(self.names)})"
                + (f", in a list for each of the {count} classes." if count > 1 else "."),
            )
        theta = np.zeros((count, self.width))
        theta[:, self.columns] = lists
        return theta

    def shown(self, theta: Floats) -> list[float] | list[list[float]]:
        """θ as a reply gives it."""
        chosen = theta[:, self.columns]
        values: list[float] = (chosen[0] if len(chosen) == 1 else chosen).tolist()
        return values

    def redundant(self, objective: CrossEntropy) -> list[int]:
        """The terms, by index, that are linear combinations of earlier ones.

        Eliminating the earlier terms from the Gram matrix leaves nothing of such a term.
        """
        rows, zero = objective.rows, np.zeros((1, self.width))
        two_classes = rows.take(np.arange(len(rows)))
        two_classes.labels[:] = 0
        gram = CrossEntropy(two_classes, *rows.scaling, zero[0], zero == 0).hessian(zero)
        gram = gram[np.ix_(self.columns, self.columns)]
        sizes, found = gram.diagonal().copy(), []
        factor, failed = dpotrf(gram)
        if not failed and (factor.diagonal() ** 2 > 1e-11 * sizes).all():
            return []
        lower = np.zeros(gram.shape)
        for index in range(len(gram)):
            left = gram[index:, index] - lower[index:, :index] @ lower[index, :index]
            if left[0] > 1e-11 * sizes[index] > 0:
                lower[index:, index] = left / np.sqrt(left[0])
            else:
                found.append(index)
        return found


def _names_by_feature(schema: Schema, layout: Layout) -> list[dict[int, str]]:
    """For each feature, the names of its terms by their column of θ."""
    found: list[dict[int, str]] = [{} for _ in schema.features]
    starts = accumulate(layout.sizes, initial=1)
    for at, (index, start) in enumerate(zip(layout.sources, starts, strict=False)):
        feature = schema.features[index]
        labels = term_labels(feature) if feature.is_category else ["(missing)"]
        names = [feature.name] if at < layout.numbers else [f"{feature.name}={x}" for x in labels]
        if at in layout.ranges:
            names = [_name_of_ramp(feature, *layout.ranges[at])]
        found[index] |= enumerate(names, start)
    return found


def _name_of_ramp(feature: Feature, low: float, high: float) -> str:
    ends = (iso_date(end) if feature.kind == "date" else f"{end:.10g}" for end in (low, high))
    return "{} ({} to {})".format(feature.name, *ends)


def _columns_in_use(rows: Rows) -> set[int]:
    """The columns of θ for the numbers, and for the levels that these rows have."""
    terms = rows.matrix[rows.indices, rows.layout.numbers :].astype(np.int64)
    levels = np.flatnonzero(np.bincount(1 + terms.ravel()))
    return {*range(1 + rows.layout.numbers), *levels.tolist()}


def _references(options: Logistic, schema: Schema) -> dict[int, int]:
    """For each feature in `reference`, the place of its level."""
    if not options.reference:
        return {}
    found, names = {}, Names([feature.name for feature in schema.features])
    for name, level in options.reference.items():
        feature = schema.features[index := names.position(name, "reference")]
        if not feature.is_category:
            raise Problem(
                "invalid_option",
                f"reference: {quoted(name)} is a {feature.kind}, and has no levels. To give it "
                "some, name it in categorical.",
            )
        places = {label: at for at, label in enumerate(term_labels(feature))}
        found[index] = Spellings(places, feature.exact).get(level, -1)
        if found[index] < 0:
            raise Problem(
                "invalid_option",
                f"reference: {quoted(name)} has no level {quoted(level)} with a term of its own. "
                + suggestion(str(level), places),
            )
    return found
