"""Describes an exception as a `GuestFailure`. Positions are those of the compiled program."""

import itertools
import math
from collections.abc import Iterable, Sequence
from json import dumps

from .json_forms import NotSerializable, error_cause, error_fields, simplify
from .program import FILE

# The JavaScript guest has the same bounds, and says what each is for, in thrown.ts.
_MOST_CHARS = 100_000
_MOST_CAUSE_CHARS = 16_000
_MOST_CAUSES = 8
_MOST_NAME_CHARS = 200
_MOST_FIELDS = 50
_MOST_FIELD_CHARS = 8000
_MOST_FIELD_DEPTH = 6
_MOST_DATA_CHARS = 32_000
_SHORT_CHARS = 100
_ENTRY_CHARS = 25
_MOST_FRAMES = 20


def failure(code: str, message: str, name: str | None = None, frames: Sequence[str] = (), **more: object) -> bytes:
    described = {"code": code, "message": message[:_MOST_CHARS], "stack": "\n".join(frames)} | more
    return dumps(described | ({"name": name[:_MOST_NAME_CHARS]} if name else {})).encode()


def _frame(lines: list[str], line: int, name: str, chars: int = 0, utf8_bytes: int | None = None) -> str:
    """As `LINE:COLUMN NAME`. Python counts columns in two ways, and JavaScript in a third."""
    text = lines[line - 1] if 0 < line <= len(lines) else ""
    before = text[:chars] if utf8_bytes is None else text.encode()[:utf8_bytes].decode(errors="ignore")
    return f"{line}:{len(before.encode('utf-16-le', 'surrogatepass')) // 2 + 1} {name[:_MOST_NAME_CHARS]}"


def _author_frames(error: BaseException, lines: list[str]) -> list[str]:
    """The innermost first."""
    entries = []
    entry = error.__traceback__
    while entry:
        if entry.tb_frame.f_code.co_filename == FILE:
            entries.append(entry)
        entry = entry.tb_next
    frames = []
    for entry in entries[: -_MOST_FRAMES - 1 : -1]:
        code = entry.tb_frame.f_code
        positions = code.co_positions() if hasattr(code, "co_positions") else ()
        _, _, column, _ = next(itertools.islice(positions, max(entry.tb_lasti, 0) // 2, None), (0, 0, 0, 0))
        frames.append(_frame(lines, entry.tb_lineno or 1, code.co_name, utf8_bytes=column or 0))
    return frames


def _message(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        return "[Unprintable]"
    if isinstance(error, ModuleNotFoundError):
        return f"{message}. Add the package that provides it to `packages`."
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return f"The function exited with status {error.code}."
    return message


class _Preview:
    """Copies one of an exception's fields as JSON data, with a note in place of what is too large or has no JSON."""

    def __init__(self, room: int) -> None:
        self._room = self._longest = room

    def copy(self, value: object, depth: int = _MOST_FIELD_DEPTH) -> object:
        self._room -= _ENTRY_CHARS
        if isinstance(value, str):
            # Never cut, as half of a secret could no longer be masked.
            text = value if len(value) <= self._longest else f"[a string of {len(value)} characters]"
            self._room -= len(text)
            return text
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if value is None or isinstance(value, int):
            # The worker reads an error's fields as JavaScript does, which would round a longer integer.
            return value if value is None or abs(value) < 2**53 else self.copy(str(value))
        if depth <= 0:
            return f"[{type(value).__name__}]"
        if isinstance(value, dict):
            fields = {str(self.copy(key, 1)): self.copy(value[key], depth - 1) for key in self._while_room(value)}
            return fields if len(fields) == len(value) else fields | {"…": f"{len(value) - len(fields)} more"}
        if isinstance(value, (list, tuple)):
            items = [self.copy(item, depth - 1) for item in self._while_room(value)]
            return items if len(items) == len(value) else [*items, f"… {len(value) - len(items)} more"]
        try:
            return self.copy(simplify(value), depth - 1)
        except NotSerializable:
            return f"[{type(value).__name__}]"

    def spent(self) -> int:
        return self._longest - self._room

    def _while_room(self, items: Iterable[object]) -> Iterable[object]:
        return itertools.takewhile(lambda _: self._room >= 0, items)


def _details(error: BaseException) -> dict[str, object]:
    """The `data` and the `cause` of a failure."""
    top: dict[str, object] = {}
    described, seen, room = top, [error], _MOST_DATA_CHARS
    while True:
        data: dict[str, object] = {}
        for name, value in itertools.islice(error_fields(error).items(), _MOST_FIELDS):
            preview = _Preview(_MOST_FIELD_CHARS if room > 0 else _SHORT_CHARS)
            try:
                copy = preview.copy(value)
            except Exception:
                copy = "[Unprintable]"
            data[name[:_MOST_NAME_CHARS]] = copy
            room -= preview.spent()
        if data:
            described["data"] = data
        cause = error_cause(error)
        if cause is None or any(cause is each for each in seen) or len(seen) > _MOST_CAUSES:
            return top
        inner: dict[str, object] = {
            "name": type(cause).__name__[:_MOST_NAME_CHARS],
            "message": _message(cause)[:_MOST_CAUSE_CHARS],
        }
        described["cause"] = inner
        described, error = inner, cause
        seen.append(cause)


def of_exception(error: BaseException, source: str, code: str = "runtime_error", lead: str = "") -> bytes:
    if isinstance(error, MemoryError):
        code = "memory_limit"
    frames = _author_frames(error, source.split("\n"))
    return failure(code, lead + _message(error), type(error).__name__, frames, **_details(error))


def of_compilation(error: Exception, source: str) -> bytes:
    if isinstance(error, (RecursionError, MemoryError)):
        return failure("syntax_error", "The code nests too deeply to be compiled.", "SyntaxError")
    if not isinstance(error, SyntaxError):
        return failure("syntax_error", str(error), "SyntaxError")
    frame = _frame(source.split("\n"), error.lineno or 1, "<module>", chars=max((error.offset or 1) - 1, 0))
    return failure("syntax_error", error.msg, type(error).__name__, [frame])
