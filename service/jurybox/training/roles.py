"""Which of a table's columns become features, and as what kind."""

from dataclasses import dataclass

from jurybox.errors import Problem, notice, quoted
from jurybox.features.kinds import examine, is_identifier, may_identify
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
    group: int | None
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

        target, weight, group = one("target"), one("sample_weight"), one("group")
        chosen, ignored = list(dict.fromkeys(each("features"))), set(each("ignore"))
        if target in chosen:
            raise Problem("invalid_option", f"The target {quoted(options.target)} is in features.")
        # When every column is used, the table's order is the one that unnamed rows follow.
        if chosen and len(chosen) + (target is not None) == len(names):
            chosen.sort()
        others = [at for at in range(len(names)) if at not in (target, weight, group)]
        candidates = [at for at in chosen or others if at not in ignored]
        for at in candidates:
            columns.find(names[at])  # refuses a name that two columns share

        categorical = set(each("categorical"))
        earlier = {columns.find(each.name): each for each in like.features} if like else {}
        declared = {at: feature for at, feature in earlier.items() if at is not None}
        declared |= {at: Feature(name=names[at], kind="category", exact=True) for at in categorical}
        return cls(names, target, weight, group, categorical, candidates, declared)

    @property
    def as_text(self) -> set[int]:
        """The columns whose spelling matters, even where they look like numbers."""
        categories = {at for at, feature in self.declared.items() if feature.kind == "category"}
        return categories | {at for at in (self.target, self.group) if at is not None}

    @property
    def needed(self) -> list[int]:
        """The columns that training may look at, other than the target."""
        special = [at for at in (self.weight, self.group) if at is not None]
        return list(dict.fromkeys(self.candidates + special + self.possible_groups))

    @property
    def possible_groups(self) -> list[int]:
        """The columns whose names suggest that they may group the rows."""
        others = (at for at in range(len(self.names)) if at not in (self.target, self.weight))
        return [at for at in others if may_identify(self.names[at])]


def choose_features(
    table: FrameTable, roles: Roles, options: TrainOptions, like: Schema | None
) -> tuple[dict[int, Feature], int | None]:
    """The features by position, and the position of the column that groups the rows."""
    features, naming, reasons = {}, [], []
    left_out_before = set(like.columns) - {each.name for each in like.features} if like else set()
    for position in roles.candidates:
        name, reason = roles.names[position], "the version in like left it out"
        is_wanted = options.features is not None or position in roles.declared
        if is_wanted or name not in left_out_before:
            finding = examine(table, position, roles.declared.get(position))
            is_gone = finding.left_out == "it is empty" and options.features is None
            if finding.left_out is None or (is_wanted and not is_gone):
                features[position] = finding.feature
                continue
            reason = finding.left_out
            naming += [position] * finding.names_things
        reasons.append(f"Column {quoted(name)} was left out: {reason}.")
        table.notices.append(notice("column_ignored", reasons[-1], name))
    if not features:
        raise Problem(
            "no_features",
            f"No column is left to learn from. {' '.join(reasons[:5])} "
            "To use a column that was left out, name it in features.",
        )
    if roles.group is not None:
        return features, roles.group
    unused = [at for at in roles.possible_groups if at not in features]
    naming += [at for at in unused if is_identifier(roles.names[at], table.column(at))]
    # Of an order's id and its customer's, the one that repeats most keeps the most together.
    repeats = {
        at: (cells := table.column(at).drop_nulls()).len() - cells.n_unique() for at in naming
    }
    return features, max(
        (at for at in naming if repeats[at]), key=repeats.__getitem__, default=None
    )
