"""The types of member: the options of each, and the one table that lists them.

Everything else asks this table, or the methods of a member's options and scorer, and never which
type a member is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self, override

from pydantic import BeforeValidator, Field, model_validator

from jurybox.checked import Options, require
from jurybox.features.preparing import Gaps
from jurybox.scoring.boosted import Boosted
from jurybox.scoring.linear import Linear
from jurybox.scoring.neighbours import Neighbours
from jurybox.scoring.network import Perceptron
from jurybox.scoring.scores import Scorer
from jurybox.scoring.trees import Trees

if TYPE_CHECKING:
    from jurybox.learners.rows import Learner

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Weight = Annotated[float, Field(ge=0, le=1e100)]
Parameter = Annotated[float, Field(ge=-1e100, le=1e100)]
ClassWeight = Annotated[
    Literal["balanced"] | dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]] | None,
    Field(description='"balanced", or a weight for each label that should not weigh 1.'),
]
Strength = Annotated[float, Field(ge=1e-30, le=1e30)]
Share = Annotated[float, Field(gt=0, le=1)]
Missing = Literal["indicator", "median", "drop"]


class MemberOptions(Options):
    """What every estimator that can sit in a vote takes."""

    random_state: Seed | None = Field(None, description="Defaults to the request's `seed`.")
    name: str | None = Field(
        None, min_length=1, max_length=64, description="In a vote: its name; the type by default."
    )
    copies: Count = Field(1, description="In a vote: how many voters to fit from this member.")
    subsample: float = Field(
        1.0, gt=0, le=1, description="The random share of the rows that each copy is fitted on."
    )
    best_columns: Count | None = Field(
        None, description="Use only so many columns: those that say the most on their own."
    )
    calibrate: bool = Field(False, description="Fit the probabilities to out-of-fold outcomes.")
    type: str

    # Whether a category of many levels reaches it as scores for the classes, and not one-hot.
    takes_level_scores: ClassVar[bool] = False

    @property
    def trees(self) -> int:
        """The most trees that a fit grows, where it grows more than one."""
        return 0

    @property
    def is_costly(self) -> bool:
        """Whether a fit is worth a thread even on a small table."""
        return self.trees > 0 or self.stops_early

    @property
    def stops_early(self) -> bool:
        """Whether a fit needs rows to watch, by which it chooses its number of steps."""
        return False

    @property
    def warm_option(self) -> str | None:
        """The option along which fits may start from each other's solution, if there is one."""
        return None

    @property
    def gaps(self) -> Gaps:
        """What a fit does about missing values."""
        return "median"


class Logistic(MemberOptions):
    """Logistic regression, for two classes or multinomial."""

    type: Literal["logistic"] = "logistic"
    penalty: Annotated[
        Literal["l2", "l1", "elasticnet", "none"] | None,
        BeforeValidator(lambda penalty: "none" if penalty is None else penalty),
    ] = "l2"
    C: Strength | None = Field(None, description="The inverse of the penalty's strength; 1.")
    alpha: Strength | None = Field(None, description="In place of C: 1 / C.")
    l1_ratio: float | None = Field(None, ge=0, le=1, description="For elasticnet: the L1 share.")
    solver: Literal["auto", "newton", "gradient_descent", "lbfgs", "liblinear", "saga"] = "auto"
    tol: float | None = Field(None, ge=0, description="By default, tight enough for the optimum.")
    max_iter: int | None = Field(None, ge=0, le=1_000_000)
    learning_rate: float | None = Field(
        None, gt=0, description="For gradient_descent: a fixed step on the summed objective."
    )
    initial_theta: Literal["random"] | list[Parameter] | list[list[Parameter]] | None = Field(
        None, description="The starting point, intercept first; a list for each class past two."
    )
    class_weight: ClassWeight = None
    standardize: bool = Field(True, description="Scale number columns before the penalty applies.")
    missing: Missing | None = Field(
        None, description="For gaps. By default drop without a penalty, and otherwise indicator."
    )
    reference: dict[str, str | bool | int | float] = Field(
        {}, description="For a category, the level that its others are compared with."
    )
    curves: bool = Field(False, description="A piecewise-linear curve for each number.")

    @property
    @override
    def warm_option(self) -> str | None:
        # Only a fit that ends at one optimum wherever it starts can learn nothing from its start.
        chosen = (
            self.initial_theta,
            self.max_iter,
            self.tol,
            self.learning_rate,
            self.best_columns,
        )
        is_plain = all(value is None for value in chosen) and self.penalty == "l2"
        if not is_plain or self.solver not in ("auto", "newton"):
            return None
        return "C" if self.alpha is None else "alpha"

    @property
    @override
    def gaps(self) -> Gaps:
        return self.missing or ("drop" if self.penalty == "none" else "indicator")

    @property
    def strength(self) -> float:
        """What the penalty is multiplied by."""
        return 0.0 if self.penalty == "none" else self.alpha or 1 / (self.C or 1)

    @property
    def l1_share(self) -> float:
        """The share of the penalty that is L1."""
        mixed = 0.5 if self.l1_ratio is None else self.l1_ratio
        return {"l1": 1.0, "elasticnet": mixed}.get(str(self.penalty), 0.0)

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        require(self.C is None or self.alpha is None, "give C or alpha, not both")
        require(
            self.l1_ratio is None or self.penalty == "elasticnet",
            "l1_ratio needs the penalty 'elasticnet'",
        )
        require(
            self.learning_rate is None
            or (self.solver in ("auto", "gradient_descent") and not self.l1_share),
            "learning_rate needs the solver 'gradient_descent', and the penalty 'l2' or 'none'",
        )
        if self.solver == "liblinear":
            require(self.penalty in ("l1", "l2"), "liblinear needs the penalty 'l1' or 'l2'")
            require(self.initial_theta is None, "liblinear cannot start from initial_theta")
        elif self.l1_share:
            require(
                self.solver in ("auto", "saga"),
                f"the solver {self.solver!r} cannot fit an L1 penalty; use 'auto' or 'saga'",
            )
        return self


class BaseTree(MemberOptions):
    """What trees and forests share."""

    max_depth: Count | None = None
    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    min_samples_leaf: Count = 1
    class_weight: ClassWeight = None


class Tree(BaseTree):
    """A decision tree."""

    type: Literal["tree"] = "tree"


class BaseForest(BaseTree):
    """What the two kinds of forest share."""

    n_estimators: Count = 100
    max_features: Literal["sqrt", "log2"] | Share = Field(
        "sqrt", description="The share of the columns that a split chooses from."
    )

    @property
    @override
    def trees(self) -> int:
        return self.n_estimators


class Forest(BaseForest):
    """A random forest."""

    type: Literal["forest"] = "forest"


class ExtraTrees(BaseForest):
    """A forest whose trees see all the rows, and split at random thresholds."""

    takes_level_scores = True
    type: Literal["extra_trees"] = "extra_trees"

    @property
    @override
    def gaps(self) -> Gaps:
        return "either_side"


class Stepwise(MemberOptions):
    """What is fitted step by step, and can stop when rows that it does not fit stop gaining."""

    takes_level_scores = True
    default_steps: ClassVar[int]
    max_iter: int | None = Field(None, ge=1, le=100_000, description="Trees, or passes.")
    early_stopping: bool | None = Field(None, description="By default, unless max_iter is given.")
    class_weight: ClassWeight = None

    @property
    @override
    def stops_early(self) -> bool:
        return self.max_iter is None if self.early_stopping is None else self.early_stopping

    @property
    def most_steps(self) -> int:
        """Where the fit ends, if it has not stopped before."""
        return self.max_iter or (self.default_steps if self.stops_early else 100)


class Boosting(Stepwise):
    """Gradient-boosted trees."""

    default_steps = 1000
    type: Literal["boosting"] = "boosting"
    learning_rate: Share = 0.1
    max_leaf_nodes: int = Field(31, ge=2, le=1024)
    max_depth: Count | None = None
    min_samples_leaf: Count | None = Field(None, description="20, or fewer on a small table.")
    l2_regularization: float = Field(1.0, ge=0, le=1e30)
    max_bins: int = Field(255, ge=2, le=255)
    max_features: Share = Field(1.0, description="The share of the columns that each tree sees.")
    max_samples: Share = Field(1.0, description="The share of the rows that each tree sees.")
    max_thresholds: Share = Field(1.0, description="The share of splits that each node tries.")
    n_iter_no_change: Count = Field(30, description="It stops after so many trees with no gain.")

    @property
    @override
    def trees(self) -> int:
        return self.most_steps

    @property
    @override
    def gaps(self) -> Gaps:
        return "either_side"


class Network(Stepwise):
    """A small multilayer perceptron."""

    default_steps = 200
    type: Literal["network"] = "network"
    hidden_layer_sizes: Annotated[
        list[Annotated[int, Field(ge=1, le=2048)]],
        Field(min_length=1, max_length=8, description="The units of each hidden layer."),
        BeforeValidator(lambda sizes: [sizes] if type(sizes) is int else sizes),
    ] = [128, 128]
    learning_rate: Share = 0.003
    dropout: float = Field(0.2, ge=0, le=0.9)
    batch_size: int | None = Field(None, ge=1, le=4096, description="By the number of rows.")
    n_iter_no_change: Count | None = Field(None, description="Passes with no gain, to stop it.")

    @property
    @override
    def gaps(self) -> Gaps:
        return "indicator"


class Knn(MemberOptions):
    """A vote of the nearest training rows."""

    type: Literal["knn"] = "knn"
    n_neighbors: Count | None = Field(None, description="5, or fewer if there are fewer rows.")
    p: float = Field(2, ge=1, le=20, description="The power of the Minkowski distance.")
    standardize: bool = True


@dataclass(frozen=True)
class MemberType:
    """One type of member.

    `learner` imports the learner only when it is called, since serving must not load scikit-learn.
    """

    title: str
    options: type[MemberOptions]
    scorer: type[Scorer]
    learner: Callable[[], Learner]


def _logistic() -> Learner:
    from jurybox.learners.logistic.fit import fit_logistic

    return fit_logistic


def _trees() -> Learner:
    from jurybox.learners.trees import fit_trees

    return fit_trees


def _neighbours() -> Learner:
    from jurybox.learners.neighbours import fit_neighbours

    return fit_neighbours


def _extra_trees() -> Learner:
    from jurybox.learners.extra_trees import fit_extra_trees

    return fit_extra_trees


def _boosting() -> Learner:
    from jurybox.learners.boosting.fit import fit_boosting

    return fit_boosting


def _network() -> Learner:
    from jurybox.learners.network.fit import fit_network

    return fit_network


MEMBER_TYPES: dict[str, MemberType] = {
    row.options.model_fields["type"].default: row
    for row in (
        MemberType("Logistic regression", Logistic, Linear, _logistic),
        MemberType("Decision tree", Tree, Trees, _trees),
        MemberType("Nearest neighbours", Knn, Neighbours, _neighbours),
        MemberType("Random forest", Forest, Trees, _trees),
        MemberType("Extra trees", ExtraTrees, Trees, _extra_trees),
        MemberType("Boosted trees", Boosting, Boosted, _boosting),
        MemberType("Neural network", Network, Perceptron, _network),
    )
}

# pydantic needs the unions spelt out, and a type checker is content with their base classes.
if TYPE_CHECKING:
    AnyMemberOptions = MemberOptions
    AnyScorer = Scorer
else:
    AnyMemberOptions = reduce(or_, (row.options for row in MEMBER_TYPES.values()))
    AnyScorer = reduce(or_, (row.scorer for row in MEMBER_TYPES.values()))
