"""The `tools` and `apis` globals. JavaScript's are in the guest package's `calls` folder, with the same rules."""

import contextlib
import math
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial
from json import loads
from typing import TYPE_CHECKING, cast

from . import result
from .call_channel import CallChannel, Reply, Steps

if TYPE_CHECKING:
    from ..shapes import Callables, ReplyHead


class ToolError(RuntimeError):
    """The caller answered with an error."""


# By the names that the worker gives them.
_ERRORS = {"ToolError": ToolError, "TimeoutError": TimeoutError, "RangeError": ValueError, "TypeError": TypeError}


def _checked(reply: Reply) -> Reply:
    if error := reply[0].get("error"):
        is_network = error["message"].startswith("fetch failed")
        raise (ConnectionError if is_network else _ERRORS.get(error["name"], RuntimeError))(error["message"])
    return reply


def _as_json(value: object, root: str, depth: int, lead: str = "") -> bytes:
    try:
        return result.serialize(value, depth, root)
    except result.ResultError as error:
        raise TypeError(f"{lead}{error}") from None


class Call:
    """A tool, or `apis.execute`. Calling it blocks. Where the code awaits the call, `awaited` is used instead."""

    def __init__(self, channel: CallChannel, steps: Callable[..., "Steps[object]"]) -> None:
        self.channel = channel
        self.steps = steps

    def __call__(self, /, *arguments: object, **keywords: object) -> object:
        return self.channel.perform(self.steps(*arguments, **keywords))


def awaited(function: Callable[..., object]) -> Callable[..., object]:
    """`await tools.name(…)` is compiled as `await awaited(tools.name)(…)`. Any other function stays as it is."""
    if not isinstance(function, Call):
        return function

    def start(*arguments: object, **keywords: object) -> Awaitable[object]:
        return function.channel.perform_awaiting(function.steps(*arguments, **keywords))

    return start


def _call_tool(name: str, depth: int, /, *given: object, **fields: object) -> "Steps[object]":
    """The worker judges the name and the size."""
    if len(given) + bool(fields) > 1:
        raise TypeError(f'The tool "{name}" takes one input: a value, or keywords that make up a dict.')
    json = _as_json(given[0] if given else fields or None, "input", depth, f'The tool "{name}" was not called: ')
    return loads(_checked((yield {"tool": name}, json))[1])


class Tools:
    """Each name is an attribute, and an item for those that Python cannot spell. It has no attributes of its own."""

    def __init__(self, channel: CallChannel, names: list[str], depth: int) -> None:
        self.__channel, self.__names, self.__depth = channel, names, depth

    def __getitem__(self, name: str) -> Call:
        return Call(self.__channel, partial(_call_tool, str(name), self.__depth))

    def __getattr__(self, name: str) -> Call:
        # Libraries look for names such as these on any object.
        if name.startswith("_") and name not in vars(self).get("_Tools__names", ()):
            raise AttributeError(name)
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__names)

    def __repr__(self) -> str:
        return f"<tools: {', '.join(self.__names)}>"


def _pairs(values: Mapping[str, object] | None, option: str, depth: int) -> list[tuple[str, str]]:
    """A list repeats its name, and `None` is left out."""
    plain: dict[str, object] = loads(_as_json(dict(values or {}), option, depth))
    return [
        (name, item if isinstance(item, str) else _as_json(item, option, depth).decode())
        for name, value in plain.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]


def _request_body(body: object, depth: int) -> tuple[bytes, str]:
    if isinstance(body, str):
        return body.encode(errors="replace"), "text/plain;charset=UTF-8"
    if isinstance(body, (bytes, bytearray, memoryview)):
        return bytes(body), "application/octet-stream"
    return _as_json(body, "body", depth), "application/json"


def _reply_body(content: bytes, head: "ReplyHead", not_as_text: str | None) -> object:
    if head["declaredAs"] == "bytes":
        return content
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        if not head["isLatin1"]:
            return content
        text = content.decode("latin-1")
    if not_as_text:
        raise ValueError(not_as_text)
    if head["declaredAs"] == "json":
        # An empty reply, or a proxy's error page, still has a status that the author wants to see.
        with contextlib.suppress(ValueError):
            return loads(text)
    return text


def _call_api(
    depth: int, name: object, options: Mapping[str, object] | None = None, /, **keywords: object
) -> "Steps[object]":
    given = {**(options or {}), **keywords}
    path, query = (cast("Mapping[str, object] | None", given.pop(option, None)) for option in ("path", "query"))
    body, timeout = given.pop("body", None), given.pop("timeoutMs", None)
    for unknown in given:
        raise TypeError(f'apis.execute has no option "{unknown}". Allowed options: path, query, body, timeoutMs.')
    request: dict[str, object] = {"api": str(name), "path": _pairs(path, "path", depth)}
    request["query"] = _pairs(query, "query", depth)
    if timeout is not None:
        if isinstance(timeout, bool) or not isinstance(timeout, (int, float)) or not 0 < timeout < math.inf:
            raise TypeError("The timeoutMs of apis.execute must be a number above 0.")
        request["timeoutMs"] = timeout
    content = b""
    if body is not None:
        content, request["type"] = _request_body(body, depth)

    head, chunk = _checked((yield request, content))
    latest, chunks = head, [chunk]
    while not latest["last"]:
        latest, chunk = _checked((yield {"read": head["id"]}, b""))
        chunks.append(chunk)
    status, parsed = head["status"], _reply_body(b"".join(chunks), head, latest.get("notAsText"))
    return {"ok": 200 <= status <= 299, "status": status, "headers": dict(head["headers"]), "body": parsed}


class Apis:
    """The URLs and the headers stay with the worker."""

    def __init__(self, channel: CallChannel, depth: int) -> None:
        self.execute = Call(channel, partial(_call_api, depth))


def globals_for(callables: "Callables", depth: int) -> dict[str, object]:
    channel = CallChannel()
    names: dict[str, object] = {"apis": Apis(channel, depth)} if callables["apis"] else {}
    if "tools" in callables:
        names["tools"] = Tools(channel, callables["tools"], depth)
    return names
