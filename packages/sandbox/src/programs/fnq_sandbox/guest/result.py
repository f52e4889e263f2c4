"""Turns what a function returns into JSON."""

import dataclasses
import datetime
import decimal
import enum
import math
import os
import sys
from collections import deque
from collections.abc import Mapping, Set, ValuesView
from json import JSONEncoder
from types import ModuleType
from typing import TypeVar

_Key = TypeVar("_Key", str, int)


class NotSerializable(Exception):
    pass


def _from_pandas(value: object, pandas: ModuleType) -> object:
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, pandas.DataFrame):
        return value.to_dict("records")
    # Labels are data, and mere positions are not.
    if isinstance(value, pandas.Series) and (value.index.name is not None or value.index.dtype.kind != "i"):
        return value.to_dict()
    if isinstance(value, (pandas.Series, pandas.Index, pandas.api.extensions.ExtensionArray)):
        return value.tolist()
    return value


def _from_numpy(value: object, numpy: ModuleType) -> object:
    if not isinstance(value, (numpy.ndarray, numpy.generic)):
        return value
    # Nanoseconds would become integers, and a long double would stay what it is.
    if value.dtype == "datetime64[ns]":
        return value.astype("datetime64[us]").tolist()
    return (value.astype(float) if value.dtype.kind == "f" else value).tolist()


def _simplify(value: object) -> object:
    """One step from a value that JSON lacks towards those that it has."""
    for name, convert in (("pandas", _from_pandas), ("numpy", _from_numpy)):
        # Only by the value's own module, as a function may import anything under these names.
        if any(kind.__module__.partition(".")[0] == name for kind in type(value).__mro__):
            simpler = convert(value, sys.modules[name])
            if simpler is not value:
                return simpler
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (decimal.Decimal, os.PathLike, getattr(sys.modules.get("uuid"), "UUID", ()))):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (Set, ValuesView, deque, range)):
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise NotSerializable(f"is of type {type(value).__name__}")


_encode = JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify).encode


class _Walk:
    """The slow way, which mends what the encoder refuses or else says where it is."""

    def __init__(self, most_depth: int) -> None:
        self._most_depth = most_depth
        self._above: set[int] = set()
        self.keys: list[str | int] = []

    def path(self) -> str:
        steps = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{_encode(key)}]" for key in self.keys)
        return "result" + "".join(steps)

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
            written = dict(self._entry(self._key(key), entry) for key, entry in value.items())
        elif isinstance(value, (list, tuple)):
            written = [self._entry(index, entry)[1] for index, entry in enumerate(value)]
        else:
            written = self.plain(_simplify(value))
        self._above.remove(id(value))
        return written

    def _entry(self, key: _Key, value: object) -> tuple[_Key, object]:
        self.keys.append(key)
        written = self.plain(value)
        self.keys.pop()
        return key, written

    def _key(self, key: object) -> str:
        refusal = NotSerializable(f"has a key of type {type(key).__name__}")
        try:
            written = _Walk(0).plain(key)
        except NotSerializable:
            raise refusal from None
        if isinstance(written, (list, dict)):
            raise refusal
        return written if isinstance(written, str) else _encode(written)


def serialize(value: object, most_depth: int) -> bytes:
    """Raises `NotSerializable`, with a whole sentence."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 4 * most_depth + 200))
    try:
        text = _encode(value)
    except (NotSerializable, TypeError, ValueError, RecursionError):
        walk = _Walk(most_depth)
        try:
            text = _encode(walk.plain(value))
        except NotSerializable as error:
            raise NotSerializable(f"{walk.path()} {error}, so it cannot be JSON.") from None
    # A lone surrogate becomes the escape that JSON has for it.
    return text.encode("utf-8", "backslashreplace")
