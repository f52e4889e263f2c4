"""Runs one Python function, from its inputs to its one verdict."""

import asyncio
import builtins
import contextlib
import importlib
import json
import linecache
import multiprocessing
import os
import site
import sys
import time
import types
from collections.abc import Callable
from inspect import CO_COROUTINE
from typing import TYPE_CHECKING, cast

from . import bytecode, calls, channel, failure, inputs, program, result, spawning
from .dropped_work import DroppedWork

if TYPE_CHECKING:
    from ..shapes import Callables, FunctionPayload, Limits, ServerConfig

# Slow to import, and in many functions.
_ALWAYS_LOADED = ("urllib.request", "encodings.idna", "random", "hashlib", "base64")
_REHEARSAL = {"source": "x = 1\nreturn [x]", "runtime": "_fnq0", "bindings": [], "env": {}, "sim": False}
_set_most_digits = getattr(sys, "set_int_max_str_digits", lambda digits: None)
_getpid = os.getpid


def prepare(config: "ServerConfig") -> Callable[[], None]:
    """Does, before the fork, all that is the same for every run. Returns what each fork does."""
    time.tzset()
    del sys.path[0]
    sys.argv = [program.FILE]
    # Integers keep every digit, and the timeout bounds what that can cost.
    _set_most_digits(0)
    for name in _ALWAYS_LOADED:
        importlib.import_module(name)
    spawning.prepare()
    # Python builds its AST classes on first use.
    rehearsal = cast("FunctionPayload", _REHEARSAL)
    source = _load_source(rehearsal)
    _execute(program.compile_body(source, rehearsal["runtime"]), rehearsal, [b"{}"], config["limits"], DroppedWork())

    packages = config["packages"]
    if config["preload"]:
        # Only installed packages are preloaded.
        _add_packages(cast(str, packages))
    for name in config["preload"]:
        # The function meets the same error when it imports the module itself.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    return lambda: _main(config["limits"], None if config["preload"] else packages)


def _add_packages(folder: str) -> None:
    """Ahead of the system's packages. This runs their `.pth` files, so it is as trusted as they are."""
    system = [index for index, path in enumerate(sys.path) if path.endswith("-packages")]
    sys.path.insert(system[0] if system else len(sys.path), folder)
    os.environ["PYTHONPATH"] = folder
    site.addsitedir(folder)


def _main(limits: "Limits", packages: str | None) -> None:
    # What was drawn at random before the fork is drawn again. The `random` module sees to that itself.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    multiprocessing.current_process().authkey = os.urandom(32)
    pid = _getpid()
    header, *layers = channel.receive_payload()
    payload = json.loads(header)
    source = _load_source(payload)
    dropped = DroppedWork()
    dropped.watch_warnings()
    try:
        code = bytecode.load(payload, source, dropped)
    except Exception as error:
        return channel.finish(error=failure.of_compilation(error, source))
    # This runs the packages' code, which has to wait until now: a cell's limits are watched once it has its payload.
    if packages:
        _add_packages(packages)
    sys.path.insert(0, os.getcwd())
    spawning.use(payload["source"], _run_in_spawned_process, payload, layers)
    verdict = _execute(code, payload, layers, limits, dropped)
    if "warning" not in verdict:
        dropped.print_held_warnings()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    # A child that the function made with `os.fork` gets here too, and must not give the verdict.
    if _getpid() != pid:
        os._exit(1 if "error" in verdict else 0)
    spawning.end_resource_tracker()
    channel.finish(**verdict)


def _main_module(payload: "FunctionPayload", layers: list[bytes], name: str = "__main__") -> dict[str, object]:
    """A real `__main__`, in which pickle and dataclasses can find the author's names."""
    # `multiprocessing` knows the main module by both names.
    module = sys.modules["__main__"] = sys.modules["__mp_main__"] = types.ModuleType(name)
    namespace = vars(module)
    given = inputs.parse(layers, payload["env"])
    if payload["sim"]:
        namespace["json"] = json
    if given["callable"]:
        namespace |= calls.globals_for(cast("Callables", given["callable"]), payload["limits"]["jsonDepth"])
    namespace |= {"params": given["params"], "environmentVariables": given["env"]} | given["globals"]
    namespace |= {"__builtins__": builtins, "__file__": program.FILE}
    namespace[payload["runtime"]] = inputs.Runtime(payload["runtime"], payload["bindings"], given, namespace)
    return namespace


def _load_source(payload: "FunctionPayload") -> str:
    """Evens out its line ends, and gives it to `linecache`, where tracebacks and `inspect` look for it."""
    source = payload["source"] = payload["source"].replace("\r\n", "\n").replace("\r", "\n")
    linecache.cache[program.FILE] = (len(source), None, [f"{line}\n" for line in source.split("\n")], program.FILE)
    return source


def _evaluate(code: types.CodeType, namespace: dict[str, object], dropped: DroppedWork) -> object:
    value = eval(code, namespace)
    if not code.co_flags & CO_COROUTINE:
        return value
    # Unlike `asyncio.run`, this does not wait for the tasks that the function leaves behind.
    dropped.loop = asyncio.new_event_loop()
    return dropped.loop.run_until_complete(value)


def _run_in_spawned_process(payload: "FunctionPayload", layers: list[bytes]) -> None:
    """Defines the author's names as `multiprocessing` does for a script: by running it under another `__name__`."""
    _set_most_digits(0)
    code = program.compile_body(_load_source(payload), payload["runtime"])
    _evaluate(code, _main_module(payload, layers, "__mp_main__"), DroppedWork())


def _execute(
    code: types.CodeType, payload: "FunctionPayload", layers: list[bytes], limits: "Limits", dropped: DroppedWork
) -> dict[str, bytes]:
    source = payload["source"]
    namespace: dict[str, object] = {}
    try:
        namespace = _main_module(payload, layers)
        value = _evaluate(code, namespace, dropped)
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            return {"error": failure.of_exception(error, source)}
        value = None
    if value is None and payload["sim"]:
        value = namespace.get("__sim_result__")
    if value is None and (warning := dropped.warning()):
        return {"result": b"null", "warning": warning}

    try:
        return {"result": result.serialize(value, limits["jsonDepth"])}
    except result.ResultError as error:
        return {"error": failure.failure("result_not_serializable", str(error))}
    except BaseException as error:
        lead = "Turning the result into JSON failed: "
        return {"error": failure.of_exception(error, source, "result_not_serializable", lead)}
