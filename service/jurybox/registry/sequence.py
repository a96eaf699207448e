"""Reading files that are numbered 1, 2, 3, ... without gaps, in few round trips."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from jurybox.registry.store import Store

_AT_ONCE = 32  # requests
KeyOf = Callable[[int], str]


def overlapped[Item, Result](
    store: Store, function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterable[Result]:
    """`map`, with the calls waiting together if the store is across a network."""
    if store.is_local or len(items) < 2:
        return map(function, items)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(function, items))  # which drops the calls not begun, if one fails


def read_after(store: Store, key_of: KeyOf, number: int) -> list[bytes]:
    """The files after that one. It looks further ahead the more it finds: most often, none."""
    found: list[bytes] = []
    while True:
        first, ahead = number + len(found) + 1, min(max(1, len(found)), 4 * _AT_ONCE)
        for data in overlapped(store, store.get, [key_of(first + at) for at in range(ahead)]):
            if data is None:
                return found
            found.append(data)


def last_number(store: Store, key_of: KeyOf, known: int) -> int:
    """The number of the last file, by doubling steps from one that is `known`, and then halving."""
    step = 1
    while store.exists(key_of(known + step)):
        known, step = known + step, 2 * step
    between = range(known + 1, known + step)
    return known + bisect_left(between, True, key=lambda at: not store.exists(key_of(at)))
