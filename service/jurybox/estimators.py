"""The estimators that can be asked for, and their options."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from jurybox.arrays import require

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Weight = Annotated[float, Field(ge=0, le=1e100)]
Parameter = Annotated[float, Field(ge=-1e100, le=1e100)]
ClassWeight = Annotated[
    Literal["balanced"] | dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]] | None,
    Field(description='"balanced", or a weight for each label that should not weigh 1.'),
]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class BaseMember(Options):
    """What every estimator that can sit in a vote takes."""

    random_state: Seed | None = Field(None, description="Defaults to the request's `seed`.")
    name: str | None = Field(
        None, min_length=1, max_length=64, description="In a vote: its name; the type by default."
    )
    copies: Count = Field(1, description="In a vote: how many voters to fit from this member.")
    subsample: float = Field(
        1.0, gt=0, le=1, description="The random share of the rows that each copy is fitted on."
    )


class Logistic(BaseMember):
    """Logistic regression, for two classes or multinomial."""

    type: Literal["logistic"] = "logistic"
    penalty: Annotated[
        Literal["l2", "l1", "elasticnet", "none"] | None,
        BeforeValidator(lambda penalty: "none" if penalty is None else penalty),
    ] = "l2"
    C: float = Field(1.0, ge=1e-30, le=1e30, description="The inverse of the penalty's strength.")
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

    @property
    def l1_share(self) -> float:
        mixed = 0.5 if self.l1_ratio is None else self.l1_ratio
        return {"l1": 1.0, "elasticnet": mixed}.get(str(self.penalty), 0.0)

    @model_validator(mode="after")
    def _solver_fits_options(self) -> Self:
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


class BaseTree(BaseMember):
    max_depth: Count | None = None
    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    min_samples_leaf: Count = 1
    class_weight: ClassWeight = None


class Tree(BaseTree):
    """A decision tree."""

    type: Literal["tree"] = "tree"


class Forest(BaseTree):
    """A random forest."""

    type: Literal["forest"] = "forest"
    n_estimators: Count = 100


class Knn(BaseMember):
    """A vote of the nearest training rows."""

    type: Literal["knn"] = "knn"
    n_neighbors: Count | None = Field(None, description="5, or fewer if there are fewer rows.")
    p: float = Field(2, ge=1, le=20, description="The power of the Minkowski distance.")
    standardize: bool = True


def _as_object(estimator: Any) -> Any:
    if isinstance(estimator, str):
        return {"type": estimator}
    return {"type": "logistic"} | estimator if isinstance(estimator, dict) else estimator


Member = Logistic | Tree | Knn | Forest
MemberType = Literal["logistic", "tree", "knn", "forest"]
GivenMember = Annotated[
    Member,
    Field(discriminator="type"),
    BeforeValidator(_as_object, json_schema_input_type=Member | MemberType),
]


class MajorityVote(Options):
    """A weighted vote of members, by class label or by probability."""

    type: Literal["majority_vote"] = "majority_vote"
    members: list[GivenMember] = Field(
        default_factory=lambda: list[Member]([Logistic(), Tree(), Knn()]), min_length=1
    )
    vote: Literal["classlabel", "probability"] = "classlabel"
    weights: list[Weight] | None = Field(None, description="One for each member.")
    random_state: Seed | None = None

    @model_validator(mode="after")
    def _name_members(self) -> Self:
        if self.weights is not None:
            require(
                len(self.weights) == len(self.members),
                f"give one weight for each of the {len(self.members)} members",
            )
            require(any(self.weights), "at least one weight must be above zero")
        names = [member.name or member.type for member in self.members]
        repeats, seen = Counter(names), Counter[str]()
        for index, name in enumerate(names):
            seen[name] += 1
            unique = f"{name}-{seen[name]}" if repeats[name] > 1 else name
            self.members[index] = self.members[index].model_copy(update={"name": unique})
        require(
            len({member.name for member in self.members}) == len(names),
            "members need different names",
        )
        return self


class Auto(Options):
    """Compare a fixed set of models on shared folds, and keep the best."""

    type: Literal["auto"] = "auto"
    random_state: Seed | None = None


Estimator = Member | MajorityVote
GivenEstimator = Annotated[
    Estimator | Auto,
    Field(discriminator="type"),
    BeforeValidator(
        _as_object,
        json_schema_input_type=Estimator | Auto | Literal[MemberType, "majority_vote", "auto"],
    ),
]
BY_TYPE: dict[str, type[Options]] = {
    kind.model_fields["type"].default: kind
    for kind in (Logistic, Tree, Knn, Forest, MajorityVote, Auto)
}
