"""Notices the work that a function leaves unfinished, for the `work_dropped` warning.

A run ends when its function returns. If that returned nothing while a task or a thread was still going, or after it
called an `async def` without `await`, then it would look like a success although its work was never done.
"""

import asyncio
import os
import sys
import threading
import warnings
from json import dumps
from typing import TextIO

_OWN_FOLDER = os.path.dirname(__file__)


def _has_busy_thread() -> bool:
    """Python itself waits for threads at exit, unless they are daemons."""
    frames = sys._current_frames()
    for thread in threading.enumerate():
        frame = frames.get(thread.ident or 0)
        if thread.daemon or thread is threading.current_thread() or not frame:
            continue
        # A pool's threads wait there for more work.
        if not frame.f_globals.get("__name__", "").startswith("concurrent.futures."):
            return True
    return False


class DroppedWork:
    def __init__(self) -> None:
        # That of a function which awaits at its top level.
        self.loop: asyncio.AbstractEventLoop | None = None
        self.has_warned = False
        self._never_awaited: list[str] = []
        self._held_warnings: list[str] = []

    def watch_warnings(self) -> None:
        """Python's own warning is the only sign of a coroutine that was never awaited."""
        warnings.showwarning = self._show_warning

    def _show_warning(
        self,
        message: Warning | str,
        category: type[Warning],
        filename: str,
        lineno: int,
        file: TextIO | None = None,
        line: str | None = None,
    ) -> None:
        self.has_warned = True
        # A warning that blames the function's caller would show the guest's own file and line.
        is_ours = filename.startswith(_OWN_FOLDER)
        located = warnings.formatwarning(message, category, filename, lineno, line)
        text = f"{category.__name__}: {message}\n" if is_ours else located
        if category is RuntimeWarning and str(message).endswith("was never awaited"):
            self._never_awaited.append(str(message))
            self._held_warnings += [] if is_ours else [text]
        else:
            (file or sys.stderr).write(text)

    def print_held_warnings(self) -> None:
        """For a run that gets no `work_dropped` in their place."""
        sys.stderr.writelines(self._held_warnings)

    def warning(self) -> bytes | None:
        """As JSON, for a function that has returned nothing."""
        if self._never_awaited:
            message = f"The function returned nothing, and its {self._never_awaited[0][:200]}. Is an await missing?"
        elif self.loop and asyncio.all_tasks(self.loop):
            message = "The function returned nothing while a task was pending, which was dropped. Is an await missing?"
        elif _has_busy_thread():
            message = "The function returned nothing while a thread was running, which was ended. Is a join missing?"
        else:
            return None
        return dumps({"code": "work_dropped", "message": message}).encode()
