"""Which of a table's columns become features, and as what kind."""

from dataclasses import dataclass

from jurybox.errors import Problem, notice, quoted
from jurybox.features.kinds import FREE_TEXT, Finding, examine, is_identifier, may_identify
from jurybox.features.levels import Names
from jurybox.features.schema import Feature, Schema
from jurybox.options import TrainOptions
from jurybox.readers.frame import FrameTable


@dataclass(frozen=True)
class Roles:
    """The positions of the columns that the options name."""

    names: list[str]
    target: int | None
    weight: int | None
    groups: list[int]
    time: int | None
    categorical: set[int]
    candidates: list[int]  # for features, in order
    declared: dict[int, Feature]

    @classmethod
    def of(cls, names: list[str], options: TrainOptions, like: Schema | None) -> Roles:
        """Find the columns that the options name, and those whose kind `like` declares."""
        columns = Names(names)

        def one(option: str) -> int | None:
            name = getattr(options, option)
            return columns.position(name, option) if isinstance(name, str) else None

        def each(option: str) -> list[int]:
            return [columns.position(name, option) for name in getattr(options, option) or ()]

        target, weight = one("target"), one("sample_weight")
        time = one("time") if options.time else None
        groups = list(dict.fromkeys(each("group")))
        if target is not None and target in (time, *groups):
            raise Problem(
                "invalid_option", f"The target {quoted(options.target)} cannot split rows."
            )
        chosen, ignored = list(dict.fromkeys(each("features"))), set(each("ignore"))
        if target in chosen:
            raise Problem("invalid_option", f"The target {quoted(options.target)} is in features.")
        # When every column is used, the table's order is the one that unnamed rows follow.
        if chosen and len(chosen) + (target is not None) == len(names):
            chosen.sort()
        others = [at for at in range(len(names)) if at not in (target, weight, *groups)]
        candidates = [at for at in chosen or others if at not in ignored]
        for at in candidates:
            columns.find(names[at])  # refuses a name that two columns share

        categorical = set(each("categorical"))
        earlier = {columns.find(each.name): each for each in like.features} if like else {}
        declared = {at: feature for at, feature in earlier.items() if at is not None}
        declared |= {at: Feature(name=names[at], kind="category", exact=True) for at in categorical}
        if unfit := [at for at in each("text") if at in categorical or at not in candidates]:
            why = (
                "in text and categorical" if unfit[0] in categorical else "in text, but no feature"
            )
            raise Problem("invalid_option", f"Column {quoted(names[unfit[0]])} is {why}.")
        declared |= {at: Feature(name=names[at], kind="text") for at in each("text")}
        return cls(names, target, weight, groups, time, categorical, candidates, declared)

    @property
    def as_text(self) -> set[int]:
        """The columns whose spelling matters, even where they look like numbers."""
        written = {at for at, each in self.declared.items() if each.kind in ("category", "text")}
        return written | {at for at in (self.target, *self.groups) if at is not None}

    @property
    def needed(self) -> list[int]:
        """The columns that training must read, other than the target."""
        special = [at for at in (self.weight, self.time, *self.groups) if at is not None]
        return list(dict.fromkeys(self.candidates + special))

    @property
    def descriptive(self) -> list[int]:
        """All the columns but the target and the weights."""
        return [at for at in range(len(self.names)) if at not in (self.target, self.weight)]

    def is_wanted(self, position: int, options: TrainOptions) -> bool:
        """Whether the request asks for this candidate to be a feature."""
        return options.features is not None or position in self.declared


def choose_features(
    table: FrameTable, roles: Roles, options: TrainOptions, like: Schema | None
) -> tuple[dict[int, Feature], int | None]:
    """The features by position, and the position of the identifier that repeats most."""
    features, naming, reasons = {}, [], []
    left_out_before = set(like.columns) - {each.name for each in like.features} if like else set()
    findings = {
        position: examine(table, position, roles.declared.get(position))
        for position in roles.candidates
        if roles.is_wanted(position, options) or roles.names[position] not in left_out_before
    }
    texts = [at for at, each in findings.items() if each.left_out == FREE_TEXT]
    texts = [at for at in texts if at not in roles.declared]
    usable = [at for at in findings if _is_used(findings[at], at, roles, options)]
    if options.estimator.type == "auto" or set(usable) <= set(texts):
        findings |= {at: Finding(Feature(name=roles.names[at], kind="text")) for at in texts}
    for position in roles.candidates:
        name, reason = roles.names[position], "the version in like left it out"
        if finding := findings.get(position):
            if _is_used(finding, position, roles, options):
                features[position] = finding.feature
                continue
            reason = str(finding.left_out)
            naming += [position] * finding.names_things
        reasons.append(f"Column {quoted(name)} was left out: {reason}.")
        advice = " To use it, name it in text." if reason == FREE_TEXT else ""
        table.notices.append(notice("column_ignored", reasons[-1] + advice, name))
    if not features:
        raise Problem(
            "no_features",
            f"No column is left to learn from. {' '.join(reasons[:5])} "
            "To use a column that was left out, name it in features.",
        )
    unused = [
        at for at in roles.descriptive if at not in features and may_identify(roles.names[at])
    ]
    naming += [at for at in unused if is_identifier(roles.names[at], table.column(at))]
    # Of an order's id and its customer's, the one that repeats most keeps the most together.
    repeats = {
        at: (cells := table.column(at).drop_nulls()).len() - cells.n_unique() for at in naming
    }
    return features, max(
        (at for at in naming if repeats[at]), key=repeats.__getitem__, default=None
    )


def _is_used(finding: Finding, position: int, roles: Roles, options: TrainOptions) -> bool:
    is_gone = finding.left_out == "it is empty" and options.features is None
    return finding.left_out is None or (roles.is_wanted(position, options) and not is_gone)
