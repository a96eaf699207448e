"""Mistakes in a request's options, in words that name the option and what it accepts."""

from collections.abc import Iterable, Mapping
from typing import Any

from jurybox.checked import Options
from jurybox.errors import Problem, quoted, suggestion


def worded(
    errors: Iterable[Mapping[str, Any]], known: Iterable[str], by_type: Mapping[str, type[Options]]
) -> Problem:
    """Pydantic's errors as one problem, with the branches of a union told as alternatives."""
    messages: dict[tuple[str | int, ...], list[str]] = {}
    for error in errors:
        location, message = error["loc"], error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            owner = by_type.get(location[-2]) if len(location) > 1 else None
            near = suggestion(str(location[-1]), owner.model_fields if owner else known)
            message = f"unknown option {quoted(location[-1])}. {near}"
        elif error["type"] == "union_tag_invalid":
            types = error["ctx"]["expected_tags"].replace("'", "").split(", ")
            message = f"unknown type. {suggestion(error['ctx']['tag'], types)}"
        elif error["type"] == "string_pattern_mismatch":
            message = "a name is 1 to 64 letters, digits, '.', '_' or '-', from a letter or digit"
        path = tuple(
            part[:60] if isinstance(part, str) else part
            for part in location
            if _is_field(part, by_type)
        )
        if len(messages) < 20:
            messages.setdefault(path, []).append(message)
    found = [(path, ", or ".join(dict.fromkeys(texts))) for path, texts in messages.items()]
    sentences = [
        (f"{'.'.join(map(str, path))}: {text}" if path else text)
        + ("" if text[-1] in ".?" else ".")
        for path, text in found
    ]
    listing: list[dict[str, object]] = [{"loc": list(path), "msg": text} for path, text in found]
    return Problem("invalid_option", " ".join(sentences[:3]), listing)


def _is_field(part: str | int, types: Iterable[str]) -> bool:
    """False for the parts of a pydantic location that only name a branch of a union."""
    branches = ("int", "float", "str", "bool", "query", "path", "body", *types)
    return isinstance(part, int) or not (part in branches or part.startswith(_BRANCH_PREFIXES))


_BRANCH_PREFIXES = ("constrained-", "literal[", "list[", "dict[", "function-")
