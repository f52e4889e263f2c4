"""The JSON that the worker sends. Only the type checker imports this, so it adds nothing to what a fork copies."""

from typing import Literal, TypedDict


class Limits(TypedDict):
    memoryMb: int
    diskMb: int
    processes: int
    stdoutChars: int
    resultBytes: int
    jsonDepth: int


class ServerConfig(TypedDict):
    """`server-config.ts` describes each field."""

    guest: Literal["python", "javascript", "installer"]
    spares: int
    limits: Limits
    packages: str | None
    preload: list[str]
    writable: str | None
    user: int
    seal: bool
    sessionMb: int | None
    environment: dict[str, str]


class Binding(TypedDict, total=False):
    """Has one of the two: a path into the inputs, or text made of literals and such paths."""

    value: list[str]
    text: list[str | list[str]]


class Callables(TypedDict, total=False):
    """`Callable` in `tool-calls.ts`."""

    tools: list[str]
    apis: bool


class ReplyHead(TypedDict, total=False):
    """`call-frames.ts` says which replies have which fields."""

    error: dict[str, str]
    id: int
    status: int
    headers: list[tuple[str, str]]
    declaredAs: Literal["json", "text", "bytes"]
    isLatin1: bool
    last: bool
    notAsText: str


class FunctionPayload(TypedDict):
    limits: Limits
    source: str
    runtime: str
    bytecode: str | None
    bindings: list[Binding]
    env: dict[str, object]
    sim: bool


class InstallPayload(TypedDict):
    language: Literal["python", "javascript"]
    specs: list[str]
    environment: dict[str, str]
    npmrc: str
    target: str
    scratch: str
    mostMb: int
