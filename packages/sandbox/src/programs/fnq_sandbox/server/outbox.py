"""The router's frames on their way to the worker.

Each write wakes the worker and becomes a call to Redis, which together cost a third as much as a small run. So while
enough runs are waiting to keep the session busy, what the others report is held until the router's next check.
"""

import os


class Outbox:
    def __init__(self) -> None:
        self._frames: list[bytes] = []
        self._is_urgent = False

    def add(self, frame: bytes) -> None:
        self._frames.append(frame)

    def add_urgent(self, frame: bytes) -> None:
        """For a frame that holds up a run until it is answered."""
        self._frames.append(frame)
        self._is_urgent = True

    def flush(self, may_hold: bool) -> None:
        if may_hold and not self._is_urgent:
            return
        unsent = memoryview(b"".join(self._frames))
        self._frames.clear()
        self._is_urgent = False
        while unsent:
            unsent = unsent[os.write(1, unsent) :]
