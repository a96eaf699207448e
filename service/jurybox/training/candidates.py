"""The estimators that a request compares, and the voters that each is made of."""

import hashlib
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from jurybox.errors import Problem, quoted, suggestion
from jurybox.members import MemberOptions
from jurybox.options import (
    USUAL_FOLDS,
    Auto,
    Estimator,
    GivenEstimator,
    MajorityVote,
    TrainOptions,
    invalid_options,
)
from jurybox.scoring.scores import Rule
from jurybox.settings import Settings, variable
from jurybox.training.automatic import Shape, automatic

_ESTIMATOR: TypeAdapter[Any] = TypeAdapter(GivenEstimator)
_VOTERS_A_FIT = 50  # voters that share a fit are still made and counted for each candidate
_BRIEF = 2000  # the voters that a serving worker makes, which take under a tenth of a second
# How many characters take about as long to check as a voter. A grid's values count for more,
# because each of their items may be wrong and need a message.
_OF_OPTIONS, _OF_GRID = 200, 20


@dataclass(frozen=True)
class Voter:
    """One model to fit."""

    name: str
    options: MemberOptions
    digest: str  # of the options, made once for all of a member's copies
    nth: int = 0  # which of a member's copies
    weight: float = 1.0

    @cached_property
    def key(self) -> str:
        """Equal for voters whose fits would be equal."""
        return self.key_without()

    def key_without(self, *options: str) -> str:
        """Equal for voters that differ only in these options."""
        drawn_by = self.name if self.options.subsample < 1 else ""
        shared = _digest(self.options, *options) if options else self.digest
        return f"{shared} {self.nth} {drawn_by}"


def _digest(options: MemberOptions, *without: str) -> str:
    """Short even if the options hold a long list."""
    text = options.model_dump_json(exclude={"name", "copies", "calibrate", *without})
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Candidate:
    """One estimator to try, and the point of the search that gave it."""

    params: dict[str, Any]
    estimator: Estimator

    @property
    def rule(self) -> Rule | None:
        """How its members' answers are counted; None for a lone estimator."""
        return self.estimator.vote if isinstance(self.estimator, MajorityVote) else None

    @property
    def learns_weights(self) -> bool:
        """Whether its weights come from the folds."""
        return isinstance(self.estimator, MajorityVote) and self.estimator.weights == "learned"

    @cached_property
    def is_tuned(self) -> bool:
        """Whether anything of it comes from the folds."""
        is_calibrated = any(voter.options.calibrate for voter in self.voters)
        return self.learns_weights or self.estimator.calibrate or is_calibrated

    def with_only(self, is_kept: Callable[[Voter], bool]) -> Candidate:
        """Without the members of which any voter is not kept, if its weights are learned."""
        lost = {voter.options.name for voter in self.voters if not is_kept(voter)}
        if not lost or not isinstance(vote := self.estimator, MajorityVote):
            return self
        members = [member for member in vote.members if member.name not in lost]
        return Candidate(self.params, vote.model_copy(update={"members": members}))

    @cached_property
    def voters(self) -> list[Voter]:
        """One for each copy of each member."""
        if not isinstance(vote := self.estimator, MajorityVote):
            return [Voter(vote.type, vote, _digest(vote))]
        return [
            Voter(
                f"{member.name}-{nth + 1}" if member.copies > 1 else f"{member.name}",
                member,
                digest,
                nth,
                weight,
            )
            for member, digest, weight in zip(
                vote.members,
                map(_digest, vote.members),
                vote.weights if isinstance(vote.weights, list) else itertools.repeat(1.0),
                strict=False,
            )
            for nth in range(member.copies)
        ]


def candidates_for(options: TrainOptions, settings: Settings, shape: Shape) -> list[Candidate]:
    """In the order of scikit-learn's ParameterGrid. Refuses what is too much."""
    return list(_checked(options, settings, shape, math.inf))


def count_folds(options: TrainOptions, candidates: list[Candidate]) -> int:
    """Learned weights and calibration cannot do without folds, so they get some in any case."""
    return options.cv or USUAL_FOLDS * any(each.is_tuned for each in candidates)


def check_first_candidates(options: TrainOptions, settings: Settings) -> None:
    """Refuse what `candidates_for` would refuse in its first moments, however large the grid."""
    for _ in _checked(options, settings, Shape(), most_voters=_BRIEF):
        pass


def _checked(
    options: TrainOptions, settings: Settings, shape: Shape, most_voters: float
) -> Iterator[Candidate]:
    """Each candidate is held to the limits before the next is made."""
    found: Iterable[Candidate]
    if isinstance(options.estimator, Auto):
        found, count = [Candidate({}, automatic(options.estimator, shape))], 1
    else:
        grid = dict(sorted((options.grid or {}).items()))
        count = min(math.prod(map(len, grid.values())), 10**18)
        settings.check("max_fits", count, "candidates")
        found = _of_grid(options.estimator, grid, settings, most_voters)
    distinct, final_fits = set[str](), 0
    for made, candidate in enumerate(found, 1):
        _seed(candidate.estimator, options.seed)
        _check(candidate, options, settings)
        _check_search(count, len(candidate.voters), options, settings)
        distinct.update(voter.key for voter in candidate.voters)
        final_fits = final_fits or len(candidate.voters)
        fits = len(distinct) * count_folds(options, [candidate]) + final_fits
        settings.check("max_fits", fits, "fits" if made == count else "fits or more")
        yield candidate


def _of_grid(
    estimator: Estimator, grid: dict[str, list[Any]], settings: Settings, most_voters: float
) -> Iterator[Candidate]:
    """It stops at about `most_voters`, where long options count as several voters."""
    _check_length(getattr(estimator, "members", None), settings)
    base = estimator.model_dump()
    places, base_length = _places(base, grid), len(repr(base))
    for values in itertools.product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        _check_length(point.get("members"), settings)
        by_length = base_length // _OF_OPTIONS + len(repr(values)) // _OF_GRID
        if max(1, by_length) > most_voters:
            return
        candidate = Candidate(point, _changed(base, places, values))
        yield candidate
        most_voters -= max(by_length, len(candidate.voters))


def _check_length(members: Any, settings: Settings) -> None:
    """A list of members that is too long is refused unread."""
    if isinstance(members, list):
        settings.check("max_members", len(members), "members")


def _places(base: dict[str, Any], names: Collection[str]) -> list[tuple[int | None, str]]:
    """For each of a grid's names: which member it changes, if any, and which option."""
    known: dict[str, tuple[int | None, str]] = {}
    for at, member in enumerate(base.get("members", [])):
        known |= {f"{member['name']}__{key}": (at, key) for key in member}
    if not known:
        known = {f"{base['type']}__{key}": (None, key) for key in base}
    known |= {key: (None, key) for key in base}
    for name in names:
        if name not in known or known[name][1] in ("type", "name"):
            near = suggestion(name, (key for key in known if not key.endswith(("type", "name"))))
            raise Problem("invalid_option", f"grid: unknown option {quoted(name)}. {near}")
    return [known[name] for name in names]


def _changed(
    base: dict[str, Any], places: list[tuple[int | None, str]], values: Iterable[Any]
) -> Estimator:
    members = [dict(member) for member in base.get("members", [])]
    changed = base | ({"members": members} if members else {})
    for (at, key), value in zip(places, values, strict=True):
        (changed if at is None else members[at])[key] = value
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


def _check_search(candidates: int, voters: int, options: TrainOptions, settings: Settings) -> None:
    if candidates > 1 and not options.cv:
        raise Problem(
            "invalid_option", "A search compares its candidates on folds, so it needs cv."
        )
    if candidates * voters > (most := _VOTERS_A_FIT * settings.max_fits):
        raise Problem(
            "limit_exceeded",
            f"{candidates:,} candidates times {voters:,} voters is past the limit of {most:,}, "
            f"which is {_VOTERS_A_FIT} times {variable('max_fits')}.",
        )
