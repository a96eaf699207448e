"""What users are told, whichever way they call jurybox: a failure, or a warning beside a result."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Literal, NotRequired, TypedDict

Code = Literal[
    "invalid_json",
    "invalid_option",
    "invalid_rows",
    "invalid_labels",
    "unreadable_file",
    "unreadable_cell",
    "ambiguous_value",
    "missing_column",
    "unseen_categories",
    "no_features",
    "too_few_rows",
    "fit_failed",
    "limit_exceeded",
    "body_too_large",
    "out_of_memory",
    "bad_request",
    "request_timeout",
    "headers_too_large",
    "unauthorized",
    "forbidden",
    "read_only",
    "not_found",
    "model_not_found",
    "version_not_found",
    "job_not_found",
    "not_applicable",
    "method_not_allowed",
    "version_in_use",
    "damaged_model",
    "job_finished",
    "job_cancelled",
    "queue_full",
    "busy",
    "overloaded",
    "process_lost",
    "not_ready",
    "registry_unavailable",
    "cluster_unavailable",
    "storage_full",
    "internal_error",
]


class Problem(Exception):
    """A failure with a stable code and a sentence that names its cause."""

    def __init__(
        self, code: Code, detail: str, errors: list[dict[str, object]] | None = None
    ) -> None:
        super().__init__(code, detail, errors)
        self.code, self.detail, self.errors = code, detail, errors

    def __str__(self) -> str:
        return self.detail


NoticeCode = Literal[
    "column_ignored",
    "rows_ignored",
    "lines_skipped",
    "sheet_chosen",
    "number_format",
    "mostly_numbers",
    "levels_pooled",
    "suspect_label",
    "label_leak",
    "not_converged",
    "separation",
    "redundant_columns",
    "grouped_folds",
    "folds_reduced",
    "time_limit",
    "evaluation_skipped",
    "rare_class_missed",
    "seen_in_training",
    "changed_from_served",
    "missing_values",
    "unseen_categories",
    "bad_rows",
    "no_explanation",
]


class Notice(TypedDict):
    """Something that the user should know, although the request succeeded."""

    code: NoticeCode
    message: str
    column: NotRequired[str]
    count: NotRequired[int]


def notice(code: NoticeCode, message: str, column: str | None = None, count: int = 0) -> Notice:
    """A warning, about one column and so many rows where those apply."""
    made = Notice(code=code, message=message)
    if column is not None:
        made["column"] = column
    if count:
        made["count"] = count
    return made


def quoted(value: object) -> str:
    """A user's value for a message, cut short so that no message echoes a payload."""
    text = str(value).lower() if isinstance(value, bool) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def listed(values: Iterable[object], most: int = 12) -> str:
    """Users' values for a message, with commas between, and a count of those past `most`."""
    items = list(values)
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + more


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest known word, or else all of them."""
    by_fold = {name.casefold(): name for name in known}
    if nearest := get_close_matches(word[:100].casefold(), by_fold, n=1):
        return f"Did you mean {quoted(by_fold[nearest[0]])}?"
    return f"Choose from {listed(by_fold.values(), 25)}." if by_fold else "There are none."
