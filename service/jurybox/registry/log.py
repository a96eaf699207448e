"""Reading a model's log from a store.

Each entry is stored twice. The copy stands in for an entry that is lost or damaged, and shows that
there was one even if it was the last. Registries of 0.1.0 have no copies.
"""

import errno
import re
from collections.abc import Iterable
from dataclasses import replace

from jurybox.errors import Problem
from jurybox.registry.history import History, Line, damaged_entry, parsed
from jurybox.registry.sequence import overlapped
from jurybox.registry.store import Store

_ENTRY_KEY = re.compile(r"[^/]+/log(?:-copy)?/([0-9]{8})\.json")
_FILE_KEY = re.compile(r"[^/]+/([0-9a-f-]{1,64})\.joblib")
_UNREADABLE = (errno.EIO, errno.ELOOP, errno.EBADMSG)


def entry_numbers(keys: Iterable[str]) -> set[int]:
    """The numbers of the entries, and of their copies, among a model's keys."""
    return {int(found[1]) for key in keys if (found := _ENTRY_KEY.fullmatch(key))}


def jobs_with_files(keys: Iterable[str]) -> frozenset[str]:
    """The jobs whose files are among a model's keys."""
    return frozenset(found[1] for key in keys if (found := _FILE_KEY.fullmatch(key)))


def record_at(store: Store, key: str) -> bytes | None:
    """An entry or its copy. One that a disk fails to read is empty, as a damaged one may be."""
    try:
        return store.get(key)
    except Problem as problem:
        if getattr(problem.__cause__, "errno", None) in _UNREADABLE:
            return b""
        raise


def read_log(store: Store, known: History) -> History:
    """The history as the store has it now, whatever was done to the log since `known` was read.

    One listing shows which entries have changed, and only those are read.
    """
    listing = store.files(known.name)
    numbers = entry_numbers(listing)
    # An entry that was written during the listing may be absent from it, so gaps are looked into.
    # The bound only keeps a stray file with a huge number from being costly.
    length = min(max(numbers, default=0), 2 * len(numbers) + 100)

    def tag_of(key: str) -> str:
        return listing[key].tag if key in listing else ""

    def is_unchanged(number: int, line: Line) -> bool:
        """What was read from a copy is read again each time, in case its entry is back."""
        return bool(line.tag) and line.tag == tag_of(known.entry_key(number))

    def read(number: int) -> Line:
        own, copy = known.keys(number)
        # The tag is taken first, so that a change in between shows next time.
        for key, tag in ((own, tag_of(own)), (copy, "")):
            if (record := record_at(store, key)) and parsed(record):
                return Line(tag, record.decode())
        fault = "is damaged, or from a newer jurybox" if number in numbers else "is missing"
        raise damaged_entry(own, fault)

    lines = {at: line for at, line in enumerate(known.lines[:length], 1) if is_unchanged(at, line)}
    changed = [number for number in range(1, length + 1) if number not in lines]
    lines.update(zip(changed, overlapped(store, read, changed), strict=True))
    history = known.with_lines([lines[number] for number in range(1, length + 1)])
    return replace(history, files=jobs_with_files(listing))
