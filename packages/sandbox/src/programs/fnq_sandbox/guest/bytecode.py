"""Spares a function's later runs the compiler, which takes longer than most functions do.

The fork server must not see any run's code, so it cannot keep the bytecode. The first run gives it to the worker, and
the worker sends it with the session's later runs of the same source. That happens before any code of the author's or
of a package has run, so it is no way for one run to leave something for the next.
"""

import marshal
from binascii import a2b_base64, b2a_base64
from types import CodeType
from typing import TYPE_CHECKING

from . import channel, program
from .dropped_work import DroppedWork

if TYPE_CHECKING:
    from ..shapes import FunctionPayload

_MOST_BYTES = 256 * 1024


def load(payload: "FunctionPayload", source: str, dropped: DroppedWork) -> CodeType:
    if payload["bytecode"]:
        known: CodeType = marshal.loads(a2b_base64(payload["bytecode"]))
        return known
    code = program.compile_body(source, payload["runtime"])
    data = marshal.dumps(code)
    # What the compiler warns of belongs in each run's log.
    is_kept = len(data) <= _MOST_BYTES and not dropped.has_warned
    channel.give_bytecode(b2a_base64(data, newline=False) if is_kept else b"")
    return code
