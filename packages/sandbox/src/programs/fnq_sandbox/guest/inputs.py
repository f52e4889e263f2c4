"""A run's inputs, and the values that its references stand for."""

import re
from json import JSONEncoder, loads
from typing import TYPE_CHECKING

from . import calls

if TYPE_CHECKING:
    from ..shapes import Binding

_compact = JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_INDEX = re.compile("0|[1-9][0-9]{0,17}")

Inputs = dict[str, dict[str, object]]


def parse(layers: list[bytes], env: dict[str, object]) -> Inputs:
    inputs: Inputs = {"params": {}, "blocks": {}, "globals": {}, "callable": {}}
    for text in layers:
        layer = loads(text)
        for root, values in inputs.items():
            values.update(layer.get(root) or ())
    return inputs | {"env": env}


def _follow(value: object, path: list[str]) -> object:
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        elif not isinstance(value, (list, str)):
            return None
        elif key == "length":
            value = len(value)
        else:
            value = value[int(key)] if _INDEX.fullmatch(key) and int(key) < len(value) else None
    return value


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else _compact(value)


class Runtime:
    """What a compiled program refers to. Its bindings are the attributes `r0`, `r1` and so on."""

    awaited = staticmethod(calls.awaited)

    def __init__(self, name: str, bindings: list["Binding"], inputs: Inputs, namespace: dict[str, object]) -> None:
        self._name = name
        self._namespace = namespace
        for slot, binding in enumerate(bindings):
            if "value" in binding:
                value = _follow(inputs, binding["value"])
            else:
                value = "".join(p if isinstance(p, str) else _as_text(_follow(inputs, p)) for p in binding["text"])
            setattr(self, f"r{slot}", value)

    def fill(self, literal: bytes) -> bytes:
        """A bytes literal cannot be an f-string, so it holds the names of its bindings."""
        marker = rb"\{%s\.(r\d+)\}" % self._name.encode()
        return re.sub(marker, lambda found: getattr(self, found[1].decode()).encode(), literal)

    def import_all(self, module: str) -> None:
        exec(f"from {module} import *", self._namespace)
