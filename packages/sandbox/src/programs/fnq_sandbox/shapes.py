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


class FunctionPayload(TypedDict):
    source: str
    runtime: str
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
