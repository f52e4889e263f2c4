"""Describes an exception as a `GuestFailure`. Positions are those of the compiled program."""

import itertools
from collections.abc import Sequence
from json import dumps

from .program import FILE

# Enough that a secret is still whole when the worker masks it, before it shortens the message.
_MOST_CHARS = 100_000
_MOST_FRAMES = 20


def failure(code: str, message: str, name: str | None = None, frames: Sequence[str] = ()) -> bytes:
    described = {"code": code, "message": message[:_MOST_CHARS], "stack": "\n".join(frames)}
    return dumps(described | ({"name": name[:200]} if name else {})).encode()


def _frame(lines: list[str], line: int, name: str, chars: int = 0, utf8_bytes: int | None = None) -> str:
    """As `LINE:COLUMN NAME`. Python counts columns in two ways, and JavaScript in a third."""
    text = lines[line - 1] if 0 < line <= len(lines) else ""
    before = text[:chars] if utf8_bytes is None else text.encode()[:utf8_bytes].decode(errors="ignore")
    return f"{line}:{len(before.encode('utf-16-le', 'surrogatepass')) // 2 + 1} {name[:200]}"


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


def of_exception(error: BaseException, source: str, code: str = "runtime_error", lead: str = "") -> bytes:
    if isinstance(error, MemoryError):
        code = "memory_limit"
    return failure(code, lead + _message(error), type(error).__name__, _author_frames(error, source.split("\n")))


def of_compilation(error: Exception, source: str) -> bytes:
    if isinstance(error, (RecursionError, MemoryError)):
        return failure("syntax_error", "The code nests too deeply to be compiled.", "SyntaxError")
    if not isinstance(error, SyntaxError):
        return failure("syntax_error", str(error), "SyntaxError")
    frame = _frame(source.split("\n"), error.lineno or 1, "<module>", chars=max((error.offset or 1) - 1, 0))
    return failure("syntax_error", error.msg, type(error).__name__, [frame])
