"""The forms that values take in a result when JSON has none for them."""

import dataclasses
import datetime
import decimal
import enum
import os
import re
import sys
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Set, ValuesView
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame, Index, Series


class NotSerializable(Exception):
    """`why` follows the value's path, as in "result.a is a circular reference". `advice` is a sentence."""

    def __init__(self, why: str, advice: str = "") -> None:
        self.why = why
        self.advice = advice


def error_fields(error: BaseException) -> dict[str, object]:
    """The public attributes that were set on an exception, and the members of a group."""
    fields = {name: value for name, value in vars(error).items() if not name.startswith("_")}
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        fields["errors"] = getattr(error, "exceptions", ())
    return fields


def error_cause(error: BaseException) -> BaseException | None:
    """The exception that a traceback shows before this one."""
    return error.__cause__ if error.__suppress_context__ else error.__context__


def _from_error(error: BaseException) -> dict[str, object]:
    cause = error_cause(error)
    fields = {"name": type(error).__name__, "message": str(error)} | error_fields(error)
    return fields if cause is None else fields | {"cause": cause}


def _repeated(names: Iterable[object]) -> list[object]:
    return [name for name, count in Counter(names).items() if count > 1]


def _has_labels(index: "Index") -> bool:
    """Unnamed integers are mere positions, such as those that remain after a filter."""
    return index.name is not None or index.dtype.kind not in "iu"


def _records(frame: "DataFrame") -> list[dict[object, object]]:
    if frame.columns.nlevels > 1:
        advice = 'Join the levels first, as with df.columns = ["_".join(map(str, name)) for name in df.columns].'
        raise NotSerializable("has columns with more than one level", advice)
    columns = []
    index = frame.index
    for level, name in enumerate(index.names if _has_labels(index) else ()):
        if name is None:
            name = f"level_{level}" if index.nlevels > 1 else "index"
        columns.append((name, index.get_level_values(level).tolist()))
    labels = dict(columns)
    for name, column in frame.items():
        # `set_index(..., drop=False)` leaves the same values in both, so nothing is lost by writing them once.
        if name in labels and column.array.equals(index.get_level_values(list(labels).index(name)).array):
            continue
        columns.append((name, column.tolist()))
    names = [name for name, _ in columns]
    if repeated := _repeated(names):
        what = "an index and a column" if repeated[0] in labels else "two columns"
        raise NotSerializable(f"has {what} named {repeated[0]!r}", "Rename one of them.")
    return [dict(zip(names, row, strict=True)) for row in zip(*(values for _, values in columns), strict=True)]


def _from_series(series: "Series") -> object:
    index = series.index
    if index.nlevels > 1:
        return _records(series.to_frame("value" if series.name in (None, *index.names) else series.name))
    if not _has_labels(index):
        return series.tolist()
    if not index.is_unique:
        label = index[index.duplicated()].tolist()[0]
        raise NotSerializable(f"has the label {label!r} more than once", "Return its reset_index() instead.")
    return dict(zip(index.tolist(), series.tolist(), strict=True))


def _from_pandas(value: object, pandas: ModuleType) -> object:
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, pandas.DataFrame):
        return _records(value)
    if isinstance(value, pandas.Series):
        return _from_series(value)
    if isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
        return value.tolist()
    # Grouping by month, by bin or by duration makes these the labels.
    if isinstance(value, (pandas.Period, pandas.Interval)):
        return str(value)
    return value.isoformat() if isinstance(value, pandas.Timedelta) else value


def _from_numpy(value: object, numpy: ModuleType) -> object:
    if not isinstance(value, (numpy.ndarray, numpy.generic)):
        return value
    if value.dtype.names:
        return list(value) if value.ndim else {name: value[name] for name in value.dtype.names}
    # Nanoseconds would become integers, and a long double would stay what it is.
    if value.dtype == "datetime64[ns]":
        return value.astype("datetime64[us]").tolist()
    return (value.astype(float) if value.dtype.kind == "f" else value).tolist()


def _from_pydantic(value: object, pydantic: ModuleType) -> object:
    # Not `mode="json"`, as what the fields hold must follow the same rules as the rest of the result.
    for method in ("model_dump", "dict"):
        if not isinstance(value, type) and hasattr(type(value), method):
            return getattr(value, method)()
    # A URL becomes its text, and a secret its asterisks.
    is_text = hasattr(value, "unicode_string") or hasattr(value, "get_secret_value")
    return str(value) if is_text else value


def _from_http(value: object, http: ModuleType) -> object:
    """As `Headers` in JavaScript: a repeated name has a list of its values."""
    if not hasattr(http, "client") or not isinstance(value, http.client.HTTPMessage):
        return value
    headers: dict[str, list[str]] = {}
    for name, text in value.items():
        headers.setdefault(name.lower(), []).append(text)
    return {name: texts if len(texts) > 1 else texts[0] for name, texts in headers.items()}


_LIBRARIES: dict[str, Callable[[object, ModuleType], object]] = {
    "pandas": _from_pandas,
    "numpy": _from_numpy,
    "pydantic": _from_pydantic,
    "pydantic_core": _from_pydantic,
    "http": _from_http,
}


def _advice(value: object) -> str:
    if isinstance(value, Awaitable):
        return "Use await, or await asyncio.gather(…) for a list of them."
    if isinstance(value, Iterator):
        return "Collect its items with list(…)."
    if isinstance(value, (bytes, bytearray, memoryview)):
        return "Use .decode() for text, or base64.b64encode(…).decode()."
    return ""


def simplify(value: object) -> object:
    """One step from a value that JSON lacks towards those that it has. Raises `NotSerializable` if there is none."""
    if isinstance(value, BaseException):
        return _from_error(value)
    # Libraries are known by the value's own classes, as a function may import anything under their names.
    for kind in type(value).__mro__:
        library = kind.__module__.partition(".")[0]
        if library in _LIBRARIES:
            simpler = _LIBRARIES[library](value, sys.modules[library])
            if simpler is not value:
                return simpler
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (decimal.Decimal, os.PathLike, getattr(sys.modules.get("uuid"), "UUID", ()))):
        return str(value)
    if isinstance(value, re.Pattern):
        return value.pattern
    if isinstance(value, Mapping):
        fields = dict(value)
        # Some libraries keep headers and queries in mappings that can hold a key many times.
        if len(fields) < len(value):
            raise NotSerializable("has a key more than once", "Return list(….items()) instead.")
        return fields
    if isinstance(value, (Set, ValuesView, deque, range)):
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise NotSerializable(f"is of type {type(value).__name__}", _advice(value))
