"""Runs one Python function, from its inputs to its one verdict."""

import asyncio
import builtins
import contextlib
import importlib
import json
import linecache
import os
import site
import sys
import time
import types
from collections.abc import Callable
from inspect import CO_COROUTINE
from typing import TYPE_CHECKING, cast

from . import channel, failure, inputs, program, result

if TYPE_CHECKING:
    from ..shapes import FunctionJob, Limits, ServerConfig

# Slow to import, and in many functions.
_ALWAYS_LOADED = ("urllib.request", "encodings.idna", "random", "hashlib", "base64")
_REHEARSAL: "FunctionJob" = {
    "source": "x = 1\nreturn [x]",
    "runtime": "_fnq0",
    "bindings": [],
    "env": {},
    "executor": False,
}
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
    if sys.version_info >= (3, 14):
        # The later default imports the main module's file, and a function has none.
        importlib.import_module("multiprocessing").set_start_method("fork")
    # Python builds its AST classes on first use.
    _execute(_REHEARSAL, [b"{}"], config["limits"])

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
    # The `random` module seeds itself again after a fork.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    pid = _getpid()
    header, *layers = channel.receive_job()
    # Not sooner, as a cell is watched only once it has its job.
    if packages:
        _add_packages(packages)
    sys.path.insert(0, os.getcwd())
    verdict = _execute(json.loads(header), layers, limits)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    # A fork of the function's own ends here too, and has no say.
    if _getpid() != pid:
        os._exit(1 if "error" in verdict else 0)
    channel.finish(**verdict)


def _main_module(job: "FunctionJob", layers: list[bytes]) -> dict[str, object]:
    """A real `__main__`, in which pickle and dataclasses can find the author's names."""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    namespace = vars(module)
    given = inputs.parse(layers, job["env"])
    if job["executor"]:
        namespace["json"] = json
    namespace |= {"params": given["params"], "environmentVariables": given["env"]} | given["globals"]
    namespace |= {"__builtins__": builtins, "__file__": program.FILE}
    namespace[job["runtime"]] = inputs.Runtime(job["runtime"], job["bindings"], given, namespace)
    return namespace


def _execute(job: "FunctionJob", layers: list[bytes], limits: "Limits") -> dict[str, bytes]:
    source = job["source"].replace("\r\n", "\n").replace("\r", "\n")
    linecache.cache[program.FILE] = (len(source), None, [f"{line}\n" for line in source.split("\n")], program.FILE)
    try:
        code = program.compile_body(source, job["runtime"])
    except Exception as error:
        return {"error": failure.of_compilation(error, source)}

    namespace: dict[str, object] = {}
    try:
        namespace = _main_module(job, layers)
        value = eval(code, namespace)
        if code.co_flags & CO_COROUTINE:
            # Unlike `asyncio.run`, this does not wait for the tasks that the function leaves behind.
            value = asyncio.new_event_loop().run_until_complete(value)
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            return {"error": failure.of_exception(error, source)}
        value = None
    if value is None and job["executor"]:
        value = namespace.get("__sim_result__")

    try:
        return {"result": result.serialize(value, limits["jsonDepth"])}
    except result.NotSerializable as error:
        return {"error": failure.failure("result_not_serializable", str(error))}
    except BaseException as error:
        lead = "Turning the result into JSON failed: "
        return {"error": failure.of_exception(error, source, "result_not_serializable", lead)}
