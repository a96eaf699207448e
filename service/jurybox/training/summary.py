"""What a reply says of the estimator that was fitted, and of how it was chosen."""

from collections.abc import Iterator
from typing import Any

from jurybox.description import Candidate as Entry
from jurybox.description import Evaluation, Search, Spread
from jurybox.errors import Notice, listed, notice
from jurybox.learners.rows import Fitted
from jurybox.model import Model
from jurybox.options import Estimator, MajorityVote
from jurybox.training.candidates import Candidate

SEARCH_NOTE = (
    "The best candidate's own score was also used to choose it, so part of it is luck. "
    "The model's scores have that luck taken out."
)
_AUTO_NOTE = (
    "The model is the vote of these members. Each fold was scored with weights that were learned "
    "from the other folds."
)


def with_defaults(winner: Candidate, fits: list[Fitted], model: Model) -> dict[str, Any]:
    """The estimator with every option, and with the weights that it has."""
    if not isinstance(vote := winner.estimator, MajorityVote):
        return vote.model_dump(exclude={"name", "copies"}) | fits[0].filled
    firsts = [at for at, voter in enumerate(winner.voters) if voter.nth == 0]
    members = zip(vote.members, firsts, strict=True)
    return vote.model_dump() | {
        "members": [member.model_dump() | fits[at].filled for member, at in members],
        "weights": [model.weights[at] for at in firsts],
    }


def search_of_auto(vote: Candidate, model: Model, evaluation: Evaluation, metric: str) -> Search:
    """Each member with its score and weight, and then the vote."""

    def entry(estimator: Estimator, scores: dict[str, Spread]) -> Entry:
        params = {"estimator": _as_requested(estimator)}
        return Entry(params=params, mean=scores[metric]["mean"], std=scores[metric]["std"])

    entries = [entry(each.options, evaluation["members"][each.name]) for each in vote.voters]
    for own, weight in zip(entries, model.weights, strict=True):
        own["weight"] = weight
    entries.append(entry(vote.estimator, evaluation["metrics"]))
    best = entries[-1]["params"]
    if texts := model.inputs.of_kind["text"]:
        best["text"] = [model.inputs.features[at].name for at in texts]
    return Search(scoring=metric, best=best, candidates=entries, note=_AUTO_NOTE)


def _as_requested(estimator: Estimator) -> dict[str, Any]:
    brief = {"type": estimator.type} | estimator.model_dump(exclude_defaults=True)
    if isinstance(estimator, MajorityVote):
        brief["members"] = list(map(_as_requested, estimator.members))
    return brief


def what_was_cut(planned: list[Candidate], finished: list[Candidate]) -> Iterator[Notice]:
    """The candidates, or the members, that the time limit left no time for."""
    if count := len(planned) - len(finished):
        message = (
            f"The time limit cut {count:,} of the {len(planned):,} candidates. "
            f"The model is the best of the other {len(finished):,}."
        )
        yield notice("time_limit", message, count=count)
        return
    kept = {voter.name for voter in finished[0].voters}
    if cut := [voter.name for voter in planned[0].voters if voter.name not in kept]:
        message = f"The time limit cut {listed(cut)} from the vote."
        yield notice("time_limit", message, count=len(cut))
