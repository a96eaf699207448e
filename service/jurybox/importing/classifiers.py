"""scikit-learn's classifiers as members."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from jurybox.checked import Floats
from jurybox.errors import quoted
from jurybox.features.layout import Layout
from jurybox.importing.preparation import Preparation, refuse
from jurybox.importing.stand_ins import StandIn, sklearn_name
from jurybox.learners.trees import plain_trees
from jurybox.model import Member
from jurybox.scoring.linear import Linear
from jurybox.scoring.neighbours import Neighbours
from jurybox.scoring.scores import Scorer
from jurybox.scoring.trees import Trees

_POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}


def release(version: str) -> tuple[int, ...]:
    """(1, 9) for 1.9.1."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def saved_by(estimator: Any) -> str:
    """The version of scikit-learn that pickled the estimator."""
    return str(estimator.state["_sklearn_version"])


@dataclass(frozen=True)
class Step:
    """An estimator, its name as in `get_params`, and what is done to the rows before it."""

    name: str
    estimator: Any
    before: Preparation

    def inner(self, name: str, estimator: Any) -> Step:
        """One of this estimator's own steps or members."""
        return Step(f"{self.name}__{name}" if self.name else name, estimator, self.before)

    def last(self) -> Step:
        """The classifier at the end of any pipelines and searches."""
        kind = sklearn_name(self.estimator)
        if kind in ("GridSearchCV", "RandomizedSearchCV"):
            return replace(self, estimator=self.estimator.best_estimator_).last()
        if kind != "Pipeline":
            return self
        outer, (*earlier, final) = self, self.estimator.steps
        for name, estimator in earlier:
            step = outer.inner(name, estimator).last()
            outer = replace(outer, before=step.before.then(step.name, step.estimator))
        return outer.inner(*final).last()


@dataclass(frozen=True)
class Converted:
    """A classifier and the member that it became."""

    step: Step
    type: str  # as in the options of /train
    member: Member


def convert(step: Step, name: str | None = None, weight: float = 1.0) -> Converted:
    """The member that gives the classifier's probabilities."""
    if (found := _KINDS.get(sklearn_name(step.estimator))) is None:
        refuse(
            step.name,
            step.estimator,
            "the classifier can be a logistic regression, a decision tree, a forest, "
            "k nearest neighbours, or one VotingClassifier of these",
        )
    kind, scorer_of, is_scaled = found
    transforms, scorer = step.before.transforms(is_scaled), scorer_of(step)
    return Converted(
        step, kind, Member(name=name or kind, weight=weight, transforms=transforms, scorer=scorer)
    )


def _dense(values: Any) -> Floats:
    if isinstance(values, StandIn) and type(values).__name__.startswith("csr_"):
        parts = values.data, values.indices, values.indptr
        (sparse := csr_array(parts, values.state["_shape"])).check_format()
        values = sparse.toarray()
    return np.asarray(values, np.float64)


def _linear(step: Step) -> Linear:
    model, weights = step.estimator, _dense(step.estimator.coef_)
    # Earlier releases had other ways to probabilities than the sigmoid and the softmax.
    manner = getattr(model, "multi_class", None)
    had_no_softmax = model.solver == "liblinear" or (
        model.solver == "newton-cholesky" and release(saved_by(model)) < (1, 6)
    )
    is_one_against_rest = manner in ("ovr", "warn") or had_no_softmax
    if manner == "multinomial" if len(model.classes_) == 2 else is_one_against_rest:
        refuse(step.name, model, "it was fitted with a multi_class that scikit-learn has dropped")
    intercepts = np.zeros(len(weights)) + model.intercept_
    return Linear(numbers=weights.shape[1], intercepts=intercepts, weights=weights)


def _trees(step: Step) -> Trees:
    """The thresholds take the scaling in, since scikit-learn compares in float32."""
    parts = []
    for tree in getattr(step.estimator, "estimators_", [step.estimator]):
        if np.any(getattr(tree, "is_categorical_", None)):
            refuse(step.name, step.estimator, "it has categorical features")
        nodes = tree.tree_.nodes
        parts.append(
            SimpleNamespace(
                node_count=len(nodes),
                feature=nodes["feature"],
                threshold=nodes["threshold"],
                children_left=nodes["left_child"],
                children_right=nodes["right_child"],
                value=tree.tree_.values,
            )
        )
    layout = Layout.of(range(len(step.before.center)))
    return plain_trees(parts, layout, step.before.last_sent_left)


def _neighbours(step: Step) -> Neighbours:
    model = step.estimator
    if model.weights not in ("uniform", None):
        refuse(step.name, model, "it weighs neighbours by their distance")
    metric, details = model.effective_metric_, model.effective_metric_params_
    power = details.get("p", model.p) if metric == "minkowski" else _POWERS.get(metric, 0)
    if not 1 <= power < np.inf or details.get("w") is not None:
        refuse(step.name, model, f"its metric {quoted(metric)} is no plain Minkowski distance")
    # These two names are private, but they are the only place where the file has the rows.
    rows, labels = _dense(model._fit_X), model._y  # noqa: SLF001
    return Neighbours(
        numbers=rows.shape[1],
        k=model.n_neighbors,
        p=power,
        classes=len(model.classes_),
        rows=rows,
        labels=labels,
        weights=np.ones(len(labels)),
    )


# For each class: the type of member, its scorer, and whether that takes scaled numbers.
_KINDS: dict[str | None, tuple[str, Callable[[Step], Scorer], bool]] = {
    "LogisticRegression": ("logistic", _linear, True),
    "LogisticRegressionCV": ("logistic", _linear, True),
    "DecisionTreeClassifier": ("tree", _trees, False),
    "ExtraTreeClassifier": ("tree", _trees, False),
    "RandomForestClassifier": ("forest", _trees, False),
    "ExtraTreesClassifier": ("forest", _trees, False),
    "KNeighborsClassifier": ("knn", _neighbours, True),
}
