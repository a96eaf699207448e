"""The operation behind /ensemble-error."""

from typing import NotRequired, TypedDict

from jurybox.description import describe
from jurybox.ensemble_error import (
    MOST_VOTERS,
    shared_rate,
    totals_listed,
    unequal_rates,
    voters_needed,
)
from jurybox.errors import Problem, quoted
from jurybox.model import Cost
from jurybox.operations.operation import registry_of
from jurybox.options import EnsembleErrorOptions
from jurybox.registry.registry import Version
from jurybox.settings import Settings


class EnsembleError(TypedDict):
    """The chance that the majority is wrong. The fields from `model` on are a trained vote's."""

    ensemble_error: float | list[float]
    ties: str
    n_classifier: NotRequired[int]
    model: NotRequired[str]
    version: NotRequired[int]
    members: NotRequired[list[str]]
    errors: NotRequired[list[float]]
    weights: NotRequired[list[float]]
    observed_error: NotRequired[float]
    correlation: NotRequired[float | None]
    note: NotRequired[str]


def cost_of(options: EnsembleErrorOptions, settings: Settings) -> Cost:
    """What the answer takes. One that is past a limit is refused here."""
    if options.error is None:
        voters, weights = len(options.errors or ()), options.weights or []
        settings.check("max_voters", voters, "voters with rates of their own")
        if options.model is not None:
            weights = (
                registry_of(settings).load(options.model, options.version).stored.model.weights
            )
        totals = totals_listed(weights)
        return Cost(1e-5 * voters + 2e-7 * totals, 64 * min(totals, 2**21))
    rates = len(options.error) if isinstance(options.error, list) else 1
    if not options.correlation:
        return Cost(2e-5 * rates, 0)
    # Each rate then costs a term for every voter, and a search tries about twenty numbers of them.
    voters, passes = options.n_classifier or 100 * settings.max_voters, 20
    if options.n_classifier:
        terms, passes = max(voters, voters * rates / 10), rates
        settings.check("max_voters", terms / 100, "hundreds of correlated voters")
    return Cost(passes * (5e-5 + 2e-7 * voters), 100 * voters)


def ensemble_error(options: EnsembleErrorOptions, settings: Settings) -> EnsembleError:
    """The answer for whichever form the options take, once `cost_of` has passed them."""
    ties, correlation, error = options.ties, options.correlation, options.error
    if options.model is not None:
        return measured(registry_of(settings).load(options.model, options.version), ties)
    if error is None:
        errors = options.errors or []
        return EnsembleError(ensemble_error=unequal_rates(errors, options.weights, ties), ties=ties)
    if options.target_error is not None and not isinstance(error, list):
        most = 100 * settings.max_voters if correlation else MOST_VOTERS
        voters = voters_needed(error, options.target_error, correlation, most)
        reached = shared_rate(voters, error, ties, correlation)
        return EnsembleError(ensemble_error=reached, ties=ties, n_classifier=voters)
    voters, rates = options.n_classifier or 1, error if isinstance(error, list) else [error]
    curve = [shared_rate(voters, rate, ties, correlation) for rate in rates]
    return EnsembleError(ensemble_error=curve if isinstance(error, list) else curve[0], ties=ties)


def measured(version: Version, ties: str) -> EnsembleError:
    """What independence would promise from the members' errors, beside what was observed."""
    model = version.stored.model
    description = describe(model, version.stored.record)
    mistakes = description.get("evaluation", {}).get("mistakes")
    if not model.voters or mistakes is None:
        lack = "was not cross-validated" if model.voters else "is not a majority vote"
        raise Problem(
            "invalid_option",
            f"Version {version.number} of {quoted(version.name)} {lack}, so it has no members' "
            "errors to compare.",
        )
    weights = model.weights
    promised = unequal_rates(mistakes["errors"], weights, ties)
    note = (
        f"Independent mistakes would give an error of {promised:.3g}. The vote's was "
        f"{mistakes['observed_error']:.3g}, and its best member's {min(mistakes['errors']):.3g}."
    )
    if (
        ties != "coin"
        and abs((by_coin := unequal_rates(mistakes["errors"], weights, "coin")) - promised) > 1e-9
    ):
        note += f" The members can tie; with ties=coin the first figure is {by_coin:.3g}."
    if (mistakes["correlation"] or 0) > 0.2:
        note += " The members tend to be wrong on the same rows, which no vote can mend."
    if len(model.classes) > 2:
        note += " With more than two classes wrong votes can split, so the first is an upper bound."
    return EnsembleError(
        ensemble_error=promised,
        ties=ties,
        model=version.name,
        version=version.number,
        n_classifier=len(weights),
        members=model.voters,
        weights=weights,
        **mistakes,
        note=note,
    )
