"""How the rows hang together, from the options or else from the table, and the reason in words."""

from dataclasses import dataclass, replace

import numpy as np

from jurybox.checked import Floats, Ints
from jurybox.description import SplitSummary
from jurybox.errors import Problem, listed, quoted
from jurybox.features.schema import Feature
from jurybox.metrics.scorecard import Truth
from jurybox.options import TrainOptions
from jurybox.training.columns import Columns
from jurybox.training.groups import Grouping, find_groups, union
from jurybox.training.roles import Roles
from jurybox.training.splits import can_split_by_time
from jurybox.training.times import find_time

_ROWS_OF_A_PANEL = 10  # for each group
_PANEL = "The same people or things come back, so their earlier rows were fitted, as they will be."


@dataclass(frozen=True)
class Structure:
    """What the folds and the scores must respect. The arrays have a value for each row."""

    groups: Ints | None
    keeps_groups: bool  # whether a group must stay on one side of a split
    copies: Ints | None  # how many rows are equal to this one, itself included
    times: Floats | None
    time: int | None  # the position of its column
    identifiers: list[int]  # the columns that were found to do nothing but name the groups
    group_names: list[str]
    why_grouped: str
    summary: SplitSummary

    @property
    def kept_whole(self) -> Ints | None:
        """The groups that a split must not part."""
        return self.groups if self.keeps_groups else None

    def take(self, rows: Ints) -> Structure:
        """For just these rows."""
        return replace(
            self,
            groups=None if self.groups is None else self.groups[rows],
            copies=None if self.copies is None else self.copies[rows],
            times=None if self.times is None else self.times[rows],
        )

    def truth(self, labels: Ints, weights: Floats) -> Truth:
        """A row counts once in the scores however often it was copied, as a new row would."""
        return Truth(labels, weights if self.copies is None else weights / self.copies, self.groups)

    def brings_new_levels(self, feature: Feature, cells: Floats) -> bool:
        """Whether a category's levels come and go with the groups, or with time."""
        if not feature.is_category or (self.groups is None and self.times is None):
            return False
        is_known = ~np.isnan(cells)
        levels = cells[is_known].astype(np.int64)
        if self.times is not None:
            is_early = self.times[is_known] <= np.nanmedian(self.times)
            if ((np.bincount(levels, is_early) == 0) & (np.bincount(levels) > 0)).any():
                return True
        if self.groups is None or not len(levels):
            return False
        groups, some_group = self.groups[is_known], np.empty(levels.max() + 1, np.int64)
        some_group[levels] = groups
        in_one_group = np.bincount(levels, groups != some_group[levels]) == 0
        return bool(in_one_group[levels].mean() > 0.05)


def structure_of(
    columns: Columns, roles: Roles, options: TrainOptions, named: int | None
) -> Structure:
    """`named` is the identifier that repeats most, which groups the rows if nothing else does."""
    time, times, why_time = _time(columns, roles, options)
    if options.group is None:
        found = find_groups(columns)
        keeps_groups = times is None or not _is_panel(found)
        reasons = _why_found(columns, found) if keeps_groups else [_PANEL]
        is_needed = times is None and not found.shared
        if named is not None and is_needed and found.join(columns.ranks(named)):
            found.shared = [named]
            reasons.append(_kept_together([columns.name(named)], "it is an identifier"))
    else:
        found, keeps_groups, reasons = Grouping(shared=roles.groups), True, []
        if each := [columns.ranks(at) for at in roles.groups]:
            found.groups = union(each) if len(each) > 1 else each[0]
            reasons = [_kept_together(list(map(columns.name, roles.groups)), "group asks for that")]
    names, why_grouped = list(map(columns.name, found.shared + found.traits)), " ".join(reasons)
    if time is not None:
        reason = f"{why_time} {why_grouped}".strip()
        used = list(dict.fromkeys([columns.name(time), *names]))
        summary = SplitSummary(kind="time", columns=used, reason=reason)
    else:
        reason = f"{why_grouped or _why_plain(options)} {why_time}".strip()
        summary = SplitSummary(
            kind="shuffled" if found.groups is None else "grouped", columns=names, reason=reason
        )
    copies = None if found.copies is None else np.bincount(found.copies)[found.copies]
    return Structure(
        found.groups,
        keeps_groups,
        copies,
        times,
        time,
        found.identifiers,
        names,
        why_grouped,
        summary,
    )


def _is_panel(found: Grouping) -> bool:
    """Whether the same groups come back period after period, each time with an open outcome."""
    if found.groups is None or found.copies is not None or found.has_one_label:
        return False
    return bool(len(found.groups) >= _ROWS_OF_A_PANEL * (found.groups.max() + 1))


def _time(
    columns: Columns, roles: Roles, options: TrainOptions
) -> tuple[int | None, Floats | None, str]:
    how = "each fold was tested on later rows than it was fitted to"
    if roles.time is not None:
        name, times = quoted(columns.name(roles.time)), columns.times(roles.time)
        if times is None or np.isnan(times).all():
            raise Problem("invalid_option", f"time: column {name} holds neither dates nor numbers.")
        return roles.time, times, f"By {name}, {how}, because time asks for that."
    if options.time is not None or options.group or (found := find_time(columns)) is None:
        return None, None, ""
    order = f"The rows come in the order of {quoted(columns.name(found[0]))}"
    if can_split_by_time(columns.labels, found[1]):
        return *found, f"{order}, so {how}."
    return None, None, f"{order}, but the later ones have too few dates or classes to be scored."


def _why_found(columns: Columns, found: Grouping) -> list[str]:
    reasons, because = [], "they are more alike than other rows are"
    if found.copies is not None:
        reasons.append(
            f"{len(found.copies) - found.copies.max() - 1:,} rows are copies of others. Copies "
            "were kept in one fold, and count once in the scores."
        )
    if found.shared:
        reasons.append(_kept_together(list(map(columns.name, found.shared)), because))
    if found.traits:
        reasons.append(_kept_together(list(map(columns.name, found.traits)), because, "all"))
    return reasons


def _kept_together(names: list[str], because: str, how_many: str = "any") -> str:
    shared = f"a value of {quoted(names[0])}"
    if len(names) > 1:
        shared = f"their value in {how_many} of {listed(names)}"
    return f"Rows that share {shared} were kept in one fold, because {because}."


def _why_plain(options: TrainOptions) -> str:
    dealt = "at random" if options.shuffle else "in their order"
    if options.group is not None:
        return f"Rows were dealt to the folds {dealt}, because group is empty."
    return f"Rows were dealt to the folds {dealt}, because none were found to belong together."
