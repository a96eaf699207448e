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
        # A restore from a backup shortens the feed.
        known = self._known if self._known and self._store.exists(_key(self._known)) else 0
        self._known = end = last_number(self._store, _key, known)
        return end

    def announce(self, log_key: str) -> None:
        """Tell of a new log entry. Its key is unique, as `Store.create` needs."""
        while not self._store.create(_key(self.end() + 1), log_key.encode()):
            pass

    def change(self, number: int) -> bytes | None:
        """The change of that number, which is the key of a log entry."""
        return self._store.get(_key(number)) if number else None

    def changes_after(self, number: int) -> list[bytes]:
        """The later changes."""
        return read_after(self._store, _key, number)
