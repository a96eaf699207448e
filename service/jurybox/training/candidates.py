"""The estimators that a request compares, and the voters that each is made of."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from jurybox.errors import Problem, quoted, suggestion
from jurybox.members import Forest, Knn, Logistic, MemberOptions
from jurybox.options import (
    Auto,
    Estimator,
    GivenEstimator,
    MajorityVote,
    TrainOptions,
    invalid_options,
)
from jurybox.scoring.scores import Rule
from jurybox.settings import Settings

_ESTIMATOR: TypeAdapter[Any] = TypeAdapter(GivenEstimator)


@dataclass(frozen=True)
class Voter:
    """One model to fit."""

    name: str
    options: MemberOptions
    nth: int = 0  # which of a member's copies
    weight: float = 1.0

    @cached_property
    def key(self) -> str:
        """Equal for voters whose fits would be equal."""
        return self.key_without()

    def key_without(self, *options: str) -> str:
        """Equal for voters that differ only in these options."""
        drawn_by = self.name if self.options.subsample < 1 else ""
        shared = self.options.model_dump_json(exclude={"name", "copies", *options})
        return f"{shared} {self.nth} {drawn_by}"


@dataclass(frozen=True)
class Candidate:
    """One estimator to try, and the point of the search that gave it."""

    params: dict[str, Any]
    estimator: Estimator

    @property
    def rule(self) -> Rule | None:
        """How its members' answers are counted; None for a lone estimator."""
        return self.estimator.vote if isinstance(self.estimator, MajorityVote) else None

    @cached_property
    def voters(self) -> list[Voter]:
        """One for each copy of each member."""
        if not isinstance(vote := self.estimator, MajorityVote):
            return [Voter(vote.type, vote)]
        return [
            Voter(
                f"{member.name}-{nth + 1}" if member.copies > 1 else f"{member.name}",
                member,
                nth,
                weight,
            )
            for member, weight in zip(
                vote.members, vote.weights or itertools.repeat(1.0), strict=False
            )
            for nth in range(member.copies)
        ]


def candidates_for(options: TrainOptions, settings: Settings, rows: int) -> list[Candidate]:
    """Simplest first, or in the order of scikit-learn's ParameterGrid. Refuses what is too much."""
    if isinstance(options.estimator, Auto):
        seed = options.estimator.random_state
        found = _automatic(rows)
    else:
        grid, seed = dict(sorted((options.grid or {}).items())), None
        settings.check("max_fits", min(math.prod(map(len, grid.values())), 1e18), "candidates")
        points = (dict(zip(grid, each, strict=True)) for each in itertools.product(*grid.values()))
        found = [Candidate(point, _changed(options.estimator, point)) for point in points]
    for candidate in found:
        _seed(candidate.estimator, options.seed if seed is None else seed)
        _check(candidate, options, settings)
    distinct = {voter.key for candidate in found for voter in candidate.voters}
    settings.check("max_fits", len(distinct) * options.cv + len(found[0].voters), "fits")
    if len(found) > 1 and not options.cv:
        raise Problem(
            "invalid_option", "A search compares its candidates on folds, so it needs cv."
        )
    return found


def _changed(estimator: Estimator, params: dict[str, Any]) -> Estimator:
    changed = estimator.model_dump()
    members = {member["name"]: member for member in changed.get("members", [])}
    owners = members or {estimator.type: changed}
    known = {f"{name}__{key}": (owner, key) for name, owner in owners.items() for key in owner}
    known |= {key: (changed, key) for key in changed}
    for name, value in params.items():
        if name not in known or known[name][1] in ("type", "name"):
            near = suggestion(name, (key for key in known if not key.endswith(("type", "name"))))
            raise Problem("invalid_option", f"grid: unknown option {quoted(name)}. {near}")
        owner, key = known[name]
        owner[key] = value
    try:
        return cast(Estimator, _ESTIMATOR.validate_python(changed))
    except ValidationError as error:
        problem = invalid_options(error.errors(include_input=False))
        raise Problem(problem.code, f"grid: {problem.detail}", problem.errors) from None


def _seed(estimator: Estimator, seed: int) -> None:
    if estimator.random_state is None:
        estimator.random_state = seed
    for member in getattr(estimator, "members", []):
        _seed(member, estimator.random_state)


def _check(candidate: Candidate, options: TrainOptions, settings: Settings) -> None:
    members = getattr(candidate.estimator, "members", [candidate.estimator])
    if getattr(candidate.estimator, "copies", 1) > 1:
        raise Problem("invalid_option", "copies are for the members of a majority_vote.")
    settings.check("max_members", sum(member.copies for member in members), "voters")
    trees = sum(member.trees * member.copies for member in members)
    settings.check("max_trees", trees, "trees")
    if len({voter.name for voter in candidate.voters}) < len(candidate.voters):
        raise Problem("invalid_option", "A member has the name of another's copy. Rename it.")
    if options.threshold is not None and candidate.rule == "classlabel":
        raise Problem(
            "invalid_option",
            "A threshold applies to a probability, so it needs a vote by 'probability'.",
        )


def _automatic(rows: int) -> list[Candidate]:
    logistics = [Logistic(C=strength) for strength in (1.0, 0.1, 0.01, 10.0)]
    # Leaves of several rows give smoother probabilities, and keep a large table's forest small.
    leaf, share = max(3, min(rows, 100_000) // 4000), min(1.0, 100_000 / max(rows, 1))
    forest = Forest(
        n_estimators=300 if rows < 3000 else 100, min_samples_leaf=leaf, subsample=share
    )
    neighbours = [Knn(n_neighbors=min(25, math.isqrt(rows)))] if 30 <= rows <= 50_000 else []
    singles: list[MemberOptions] = [*logistics, *neighbours, forest]
    teams: list[list[MemberOptions]] = [[logistic, forest] for logistic in logistics]
    teams += [[logistics[0], forest, knn] for knn in neighbours]
    votes = [MajorityVote(members=team, vote="probability") for team in teams]
    votes.append(MajorityVote(members=[logistics[0], forest], vote="probability", weights=[1, 3]))
    estimators: list[Estimator] = [*singles, *votes]
    return [
        Candidate({"estimator": _brief(each)}, each.model_copy(deep=True)) for each in estimators
    ]


def _brief(estimator: Estimator) -> dict[str, Any]:
    """The estimator as a request would give it."""
    brief = {"type": estimator.type} | estimator.model_dump(exclude_unset=True, exclude={"name"})
    if isinstance(estimator, MajorityVote):
        brief["members"] = [_brief(member) for member in estimator.members]
    elif estimator.subsample == 1:
        brief.pop("subsample", None)
    return brief
