"""Turns what a function returns into JSON, or fails with the path of the part that would be lost.

Python's encoder, which is written in C, is tried first. It refuses NaN and most kinds of key without saying where they
are, and it writes `{1: …, "1": …}` with one key twice. Then a walk in Python mends the value or finds the place.
"""

import math
import re
import sys
from json import JSONEncoder, loads

from .json_forms import NotSerializable, simplify

_encode = JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=simplify).encode
# The end of a key that may have been a number, a boolean or None. Starting at the colon makes the search quick.
_CONVERTED_KEY = re.compile(rb':(?<=["0-9.+usl-][0-9el]":)(?:(?<=[0-9]":)|(?<="true":)|(?<="false":)|(?<="null":))')


class ResultError(Exception):
    """Its message is the whole of what the author is told."""


class _Walk:
    """Copies a value into what the encoder takes. When that fails, `path` says where."""

    def __init__(self, most_depth: int) -> None:
        self._most_depth = most_depth
        self._above: set[int] = set()
        self.keys: list[str | int] = []

    def path(self, root: str) -> str:
        steps = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{_encode(key)}]" for key in self.keys)
        return root + "".join(steps)

    def plain(self, value: object) -> object:
        if value is None or isinstance(value, (str, int)):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        if id(value) in self._above:
            raise NotSerializable("is a circular reference")
        if len(self.keys) > self._most_depth:
            self.keys.clear()
            raise NotSerializable(f"nests more than {self._most_depth} levels deep (MAX_JSON_DEPTH)")
        self._above.add(id(value))
        written: object
        if isinstance(value, dict):
            written = self._fields(value)
        elif isinstance(value, (list, tuple)):
            written = [self._entry(index, entry) for index, entry in enumerate(value)]
        else:
            written = self.plain(simplify(value))
        self._above.remove(id(value))
        return written

    def _fields(self, value: dict[object, object]) -> dict[str, object]:
        fields: dict[str, object] = {}
        for key, entry in value.items():
            name = self._key(key)
            if name in fields:
                advice = "Give its keys one type, or return list(….items())."
                raise NotSerializable(f"has two keys that both become {_encode(name)}", advice)
            fields[name] = self._entry(name, entry)
        return fields

    def _entry(self, key: str | int, value: object) -> object:
        self.keys.append(key)
        written = self.plain(value)
        self.keys.pop()
        return written

    def _key(self, key: object) -> str:
        refusal = NotSerializable(f"has a key of type {type(key).__name__}")
        try:
            written = _Walk(0).plain(key)
        except NotSerializable:
            raise refusal from None
        if isinstance(written, (list, dict)):
            raise refusal
        return written if isinstance(written, str) else _encode(written)


def _utf8(text: str) -> bytes:
    """A lone surrogate becomes the escape that JSON has for it."""
    return text.encode("utf-8", "backslashreplace")


def _check_unique(pairs: list[tuple[str, object]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("A key is repeated.")


def _check_keys(json: bytes) -> None:
    """Only a key that was not a string can repeat another. Few results have one, and a search shows that quickly."""
    if _CONVERTED_KEY.search(json):
        loads(json, object_pairs_hook=_check_unique, parse_int=len)


def serialize(value: object, most_depth: int, root: str = "result") -> bytes:
    """Raises `ResultError` for a value that has no JSON. `root` names it in the message."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 4 * most_depth + 200))
    try:
        json = _utf8(_encode(value))
        _check_keys(json)
        return json
    except (NotSerializable, TypeError, ValueError, RecursionError):
        walk = _Walk(most_depth)
    try:
        return _utf8(_encode(walk.plain(value)))
    except NotSerializable as error:
        raise ResultError(f"{walk.path(root)} {error.why}, so it cannot be JSON. {error.advice}".rstrip()) from None
