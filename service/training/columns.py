"""Which of a table's columns become features, and as what kind."""

from dataclasses import dataclass

from service.description import notice
from service.errors import Problem, quoted
from service.options import TrainOptions
from service.tables.frame import FrameTable
from service.tables.kinds import judge
from service.tables.schema import Feature, Schema
from service.tables.text import Names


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
    def of(cls, names: list[str], options: TrainOptions, like: Schema | None) -> "Roles":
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
        special = [at for at in (self.weight, self.group) if at is not None]
        return list(dict.fromkeys(self.candidates + special))


def choose_features(
    table: FrameTable, roles: Roles, options: TrainOptions, like: Schema | None
) -> tuple[dict[int, Feature], int | None]:
    """The features by position, and the position of the column that groups the rows."""
    features, group, reasons = {}, roles.group, []
    left_out_before = set(like.columns) - {each.name for each in like.features} if like else set()
    for position in roles.candidates:
        name = roles.names[position]
        verdict = judge(table, position, roles.declared.get(position))
        reason = verdict.left_out
        is_wanted = options.features is not None or position in roles.declared
        if is_wanted and not (reason == "it is empty" and options.features is None):
            reason = None
        elif reason is None and name in left_out_before:
            reason = "the version in like left it out"
        if reason is None:
            features[position] = verdict.feature
            continue
        if verdict.groups_rows and group is None:
            group = position
        reasons.append(f"Column {quoted(name)} was left out: {reason}.")
        table.notices.append(notice("column_ignored", reasons[-1], name))
    if not features:
        raise Problem(
            "no_features",
            f"No column is left to learn from. {' '.join(reasons[:5])} "
            "To use a column that was left out, name it in features.",
        )
    return features, group
