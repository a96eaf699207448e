"""One numbered list of which models changed, so that one request asks about them all.

It only says where to look. The models' logs decide what is true.
"""

from jurybox.registry.sequence import last_number, read_after
from jurybox.registry.store import Store


def _key(number: int) -> str:
    return f".changes/{number:012d}"


class Feed:
    """The list, as numbered files in the store."""

    def __init__(self, store: Store) -> None:
        self._store, self._known = store, 0

    def end(self) -> int:
        """The number of the latest change."""
        self._known = end = last_number(self._store, _key, self._known)
        return end

    def announce(self, log_key: str) -> None:
        """Tell of a new log entry. Its key is unique, as `Store.create` needs."""
        while not self._store.create(_key(self.end() + 1), log_key.encode()):
            pass

    def names_after(self, number: int) -> list[str]:
        """The model that each later change was to."""
        changes = read_after(self._store, _key, number)
        return [change.decode(errors="replace").partition("/")[0] for change in changes]
