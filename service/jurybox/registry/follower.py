"""Bringing other replicas' changes into the mirror, at a cost that no number of models raises."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from jurybox.errors import Problem
from jurybox.registry.feed import Feed
from jurybox.registry.history import History
from jurybox.registry.mirror import Mirror
from jurybox.registry.sequence import overlapped
from jurybox.registry.store import Store

logger = logging.getLogger("jurybox")
_INTERVAL = 1.0  # seconds between polls
# Now and then one log is read unasked, in case its writer died before announcing an entry.
POLLS_PER_RECHECK = 5


class Follower:
    """Polls the feed, and calls `refresh` for each followed model that has changed."""

    def __init__(self, store: Store, mirror: Mirror, refresh: Callable[[str], object]) -> None:
        self._store, self._feed, self._mirror, self._refresh = store, Feed(store), mirror, refresh
        self._position: int | None = None  # in the feed
        self._last_change: bytes | None = None  # at that position
        self._due: set[str] = set()
        self._polls = 0

    def start(self) -> None:
        """Poll on a thread, for as long as the process lives."""
        threading.Thread(target=self._run, daemon=True).start()

    def poll(self) -> None:
        """Catch up once."""
        self._polls += 1
        if self._polls % POLLS_PER_RECHECK == 0 and (names := self._mirror.followed()):
            if self._may_have_changed(name := names[self._polls // POLLS_PER_RECHECK % len(names)]):
                self._due.add(name)
            if self._position and self._feed.change(self._position) != self._last_change:
                self._position = None  # The bucket was restored from a backup.
        if self._position is None:
            end = self._feed.end()
            self._position, self._last_change = end, self._feed.change(end)
            self._due.update(self._mirror.followed())
        if changes := self._feed.changes_after(self._position):
            self._position, self._last_change = self._position + len(changes), changes[-1]
            changed = {change.decode(errors="replace").partition("/")[0] for change in changes}
            self._due.update(changed.intersection(self._mirror.followed()))
        for problem in list(overlapped(self._store, self._catch_up, list(self._due))):
            if problem:
                raise problem

    def _may_have_changed(self, name: str) -> bool:
        """Whether the log no longer ends as the mirror's does. A listing would cost far more."""
        lines, key_of = self._mirror.lines(name) or (), History(name).entry_key
        if lines and self._store.get(key_of(len(lines))) != lines[-1].record.encode():
            return True
        return self._store.exists(key_of(len(lines) + 1))

    def _catch_up(self, name: str) -> Problem | None:
        """A failure is returned, so that one model cannot hold the others up."""
        try:
            self._refresh(name)
        except Problem as problem:
            if problem.code == "damaged_model":  # asking again each second would not mend it
                self._due.discard(name)
            return problem
        self._due.discard(name)
        return None

    def _run(self) -> None:
        # One of the replica's processes follows for all. If it dies, another gets the lock.
        while True:
            with suppress(OSError, Problem), self._mirror.lock("follower"):
                self._poll_for_ever()
            time.sleep(_INTERVAL)

    def _poll_for_ever(self) -> None:
        trouble = None
        while True:
            before, trouble = trouble, None
            try:
                self.poll()
            except Exception as error:  # or the replica would serve old versions for good
                trouble = str(error)
            if trouble and trouble != before:
                logger.warning("registry not followed", extra={"fields": {"detail": trouble}})
            elif before and not trouble:
                logger.info("registry followed again")
            time.sleep(_INTERVAL)
