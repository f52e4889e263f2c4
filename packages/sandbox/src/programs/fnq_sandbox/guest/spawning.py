"""Makes the `spawn` and `forkserver` start methods of `multiprocessing` work for a function.

Both start a new interpreter, which learns the author's names by running the main script's file again. A function has
no file. So each child would die at once, and a pool would replace its children for ever.

A function that is written for these methods keeps its work under `if __name__ == "__main__"`, and its definitions
outside. Its children are real new interpreters, which are sent the function and its inputs in place of a file name.
Any other function cannot be run again without repeating its work or missing a definition, so its children are forked.
"""

import ast
import contextlib
import io
import multiprocessing
import os
import signal
import site
import sys
from collections.abc import Callable
from functools import partial
from multiprocessing import context
from multiprocessing.process import BaseProcess
from typing import NoReturn

from . import program

_PROGRAMS = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class _Call:
    """Unpickling this makes the call. It is how code gets to run in the child before its process object is read."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._reduced = (function, arguments)

    def __reduce__(self) -> tuple[Callable[..., object], tuple[object, ...]]:
        return self._reduced


class _StartedTooSoon(BaseException):
    """The code that a child runs again has come to start a process of its own."""


def _is_main_guard(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) in ("__name__ == '__main__'", "'__main__' == __name__")


def _can_run_again(source: str) -> bool:
    guards = [node for node in program.parse(source) if _is_main_guard(node)]
    return bool(guards) and not any(isinstance(node, _DEFINITIONS) for guard in guards for node in ast.walk(guard))


def _missing_name(why: str) -> Callable[[str], object]:
    """A pool waits for ever for a task that its child cannot unpickle. With this, the task fails instead."""

    def look_up(name: str) -> object:
        def refuse(*arguments: object, **keywords: object) -> NoReturn:
            raise RuntimeError(f"A spawned process runs the code again to find {name!r}, and {why}.")

        if name.startswith("__"):
            raise AttributeError(name)
        return refuse

    return look_up


def _set_up_child(settings: dict[str, object], source: str, run_again: Callable[..., None], *arguments: object) -> None:
    from multiprocessing import spawn

    # The start method is set afterwards, as the code may set it too, which Python allows only once.
    spawn.prepare({name: value for name, value in settings.items() if name != "start_method"})
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(write_through=True, line_buffering=True)
    use(source, run_again, *arguments)
    why = 'it is not defined outside of `if __name__ == "__main__"`'
    try:
        run_again(*arguments)
    except _StartedTooSoon:
        why = 'the code starts a process before that, outside of `if __name__ == "__main__"`'
    except BaseException as error:
        why = f"that failed with {error!r}"
    vars(sys.modules["__main__"]).setdefault("__getattr__", _missing_name(why))


def _send_function_to_children(source: str, run_again: Callable[..., None], *arguments: object) -> None:
    from multiprocessing import spawn

    standard = spawn.get_preparation_data

    def preparation_data(name: str) -> dict[str, object]:
        settings = standard(name)
        settings.pop("init_main_from_path", None)
        set_up = _Call(_set_up_child, settings, source, run_again, *arguments)
        # The first call lets the child import the second.
        return settings | {"fnq": [_Call(site.addsitedir, _PROGRAMS), set_up]}

    spawn.get_preparation_data = preparation_data


def prepare() -> None:
    """Keeps `fork` as the default, which it is not from Python 3.14 on. The author can still choose another."""
    vars(context._default_context)["_default_context"] = multiprocessing.get_context("fork")


def use(source: str, run_again: Callable[..., None], *arguments: object) -> None:
    """From now on, a new interpreter calls `run_again(*arguments)` to define the author's names."""
    spawns: bool | None = None

    def start(standard: Callable[[BaseProcess], object], process: BaseProcess) -> object:
        nonlocal spawns
        if getattr(multiprocessing.current_process(), "_inheriting", False):
            raise _StartedTooSoon
        if spawns is None and (spawns := _can_run_again(source)):
            _send_function_to_children(source, run_again, *arguments)
        return standard(process) if spawns else context.ForkProcess._Popen(process)

    for kind in (context.SpawnProcess, context.ForkServerProcess):
        setattr(kind, "_Popen", staticmethod(partial(start, kind._Popen)))  # noqa: B010 (it is typed as a method)


def end_resource_tracker() -> None:
    """When the guest exits, that process would print a warning about "leaked" semaphores, which end with the cell."""
    module = sys.modules.get("multiprocessing.resource_tracker")
    if module and module._resource_tracker._pid:
        with contextlib.suppress(OSError):
            os.kill(module._resource_tracker._pid, signal.SIGKILL)
