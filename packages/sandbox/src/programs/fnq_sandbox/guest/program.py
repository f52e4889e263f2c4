"""Compiles the author's code so that it can return and await like a function, and is a script in all else."""

import __future__
import ast
from collections.abc import Iterable
from inspect import CO_ASYNC_GENERATOR, CO_GENERATOR, CO_NEWLOCALS, CO_OPTIMIZED
from types import CodeType
from typing import TypedDict, cast


class _Position(TypedDict):
    lineno: int
    col_offset: int
    end_lineno: int
    end_col_offset: int


FILE = "function.py"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
# With how many of their first arguments are awaitables. None stands for all.
_TAKE_AWAITABLES: dict[object, int | None] = {"gather": None, "create_task": 1, "ensure_future": 1, "wait_for": 1}
_TOP: _Position = {"lineno": 1, "col_offset": 0, "end_lineno": 1, "end_col_offset": 0}


def _syntax_error(message: str, node: ast.stmt | ast.expr) -> SyntaxError:
    return SyntaxError(message, (FILE, node.lineno, node.col_offset + 1, None))


def parse(source: str) -> list[ast.stmt]:
    try:
        return ast.parse(source, FILE).body
    except IndentationError:
        first = next(line for line in source.split("\n") if line.strip() and not line.lstrip().startswith("#"))
        if not first[0].isspace():
            raise
    # A body that was copied out of a function is indented throughout.
    try:
        return ast.increment_lineno(ast.parse(f"if True:\n{source}", FILE), -1).body
    except SyntaxError as error:
        error.lineno = cast(int, error.lineno) - 1
        raise


def _adapt(block: list[ast.stmt], runtime: str) -> int:
    """Rewrites the statements that a function may not hold. Returns the flags of the `__future__` imports."""
    flags = 0
    for index, node in enumerate(block):
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            for alias in node.names:
                if alias.name not in __future__.all_feature_names:
                    raise _syntax_error(f"future feature {alias.name} is not defined", node)
                flags |= getattr(__future__, alias.name).compiler_flag
            block[index] = ast.copy_location(ast.Pass(), node)
        elif isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            module = "." * node.level + (node.module or "")
            block[index] = ast.parse(f"{runtime}.import_all({module!r})").body[0]
            for part in ast.walk(block[index]):
                ast.copy_location(part, node)
        elif isinstance(node, ast.AnnAssign):
            # Only a name in parentheses may be both annotated and global.
            node.simple = 0
        elif not isinstance(node, _SCOPES):
            for field in _BLOCKS:
                flags |= _adapt(getattr(node, field, []), runtime)
    return flags


def _awaited_in(node: ast.AST) -> list[ast.expr]:
    """The expressions that this node awaits, or hands to `asyncio` to await."""
    if isinstance(node, ast.Await):
        return [node.value]
    name = isinstance(node, ast.Call) and (getattr(node.func, "attr", None) or getattr(node.func, "id", None))
    if not isinstance(node, ast.Call) or name not in _TAKE_AWAITABLES:
        return []
    given = [each.value if isinstance(each, ast.Starred) else each for each in node.args[: _TAKE_AWAITABLES[name]]]
    return [each.elt if isinstance(each, (ast.ListComp, ast.GeneratorExp)) else each for each in given]


def _adapt_awaited_calls(body: list[ast.stmt], runtime: str) -> None:
    """A call of a tool or an API gives its answer, which cannot be awaited. One that is awaited gets another form."""
    for call in [each for node in ast.walk(ast.Module(body, [])) for each in _awaited_in(node)]:
        if isinstance(call, ast.Call):
            adapter = ast.Attribute(ast.Name(runtime, ast.Load()), "awaited", ast.Load())
            call.func = ast.fix_missing_locations(ast.copy_location(ast.Call(adapter, [call.func], []), call.func))


def _as_function(kind: type[ast.FunctionDef | ast.AsyncFunctionDef], body: list[ast.stmt], flags: int) -> CodeType:
    function = kind("<module>", ast.arguments([], [], None, [], [], None, []), body, [], **_TOP)
    module = compile(ast.Module([function], []), FILE, "exec", flags, dont_inherit=True)
    return next(constant for constant in module.co_consts if isinstance(constant, CodeType))


def _refuse_yield(nodes: Iterable[ast.AST]) -> None:
    for node in nodes:
        if isinstance(node, (ast.Yield, ast.YieldFrom)):
            raise _syntax_error("'yield' outside function", node)
        if not isinstance(node, _SCOPES):
            _refuse_yield(ast.iter_child_nodes(node))


def compile_body(source: str, runtime: str) -> CodeType:
    """Code for `eval`, which gives the result, or a coroutine if the code awaits at its top level."""
    body = parse(source) or [ast.Pass(**_TOP)]
    flags = _adapt(body, runtime)
    if "await" in source and ("tools" in source or "apis" in source):
        _adapt_awaited_calls(body, runtime)
    kind: type[ast.FunctionDef | ast.AsyncFunctionDef]
    try:
        kind = ast.FunctionDef
        code = _as_function(kind, body, flags)
    except SyntaxError:
        kind = ast.AsyncFunctionDef
        code = _as_function(kind, body, flags)
    if code.co_flags & (CO_GENERATOR | CO_ASYNC_GENERATOR):
        _refuse_yield(body)

    # Top-level names are globals, as in a script. One that is declared `nonlocal` somewhere has to stay local.
    names = {*code.co_varnames, *code.co_cellvars}
    if "nonlocal" in source:
        for node in ast.walk(ast.Module(body, [])):
            names.difference_update(node.names if isinstance(node, ast.Nonlocal) else ())
    if names:
        code = _as_function(kind, [ast.Global(sorted(names), **_TOP), *body], flags)
    # Without these flags `locals()` is the module's namespace, so `exec` and `vars` act as in a script.
    return code.replace(co_flags=code.co_flags & ~(CO_OPTIMIZED | CO_NEWLOCALS))
