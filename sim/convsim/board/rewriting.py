"""Compiles the user's code so that the board sees three things that it otherwise could not.

- `mine[i] = buffer`, a read of which NumPy tells the buffer nothing.
- The turns of a `while` loop, which may wait in vain for a buffer.
- A fault on its way into a bare `except`, where a loop would meet it again without end.
"""

import ast
import builtins
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, SimpleNamespace

from convsim.board.api.watching import assigned_to
from convsim.board.faults import BoardFault
from convsim.board.loops import LoopWatch, names_read

_HOOKS = "__convsim__"  # a built-in name, so that it is in no namespace of the script's


def install_hooks() -> None:
    hooks = SimpleNamespace(assigned_to=assigned_to, loop=LoopWatch(), BoardFault=BoardFault)
    vars(builtins)[_HOOKS] = hooks


def _statement(code: str, place: ast.stmt) -> ast.stmt:
    return ast.increment_lineno(ast.parse(code), place.lineno - 1).body[0]


class AddHooks(ast.NodeTransformer):
    def visit_Subscript(self, node: ast.Subscript) -> ast.Subscript:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store):
            hook = ast.Attribute(ast.Name(_HOOKS, ast.Load()), "assigned_to", ast.Load())
            call = ast.Call(hook, [node.value], [])
            node.value = ast.fix_missing_locations(ast.copy_location(call, node.value))
        return node

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        names = names_read(node)
        self.generic_visit(node)
        if not names:
            return [node]
        node.body.insert(0, _statement(f"{_HOOKS}.loop.turn({names})", node))
        return [_statement(f"{_HOOKS}.loop.enter()", node), node]

    def visit_Try(self, node: ast.Try) -> ast.Try:
        self.generic_visit(node)
        passing = _statement(f"try: pass\nexcept {_HOOKS}.BoardFault: raise", node)
        assert isinstance(passing, ast.Try)
        node.handlers[:0] = passing.handlers
        return node


def compile_watched(source: str | bytes, name: str, flags: int = 0) -> CodeType:
    tree = AddHooks().visit(ast.parse(source, name))
    code: CodeType = compile(tree, name, "exec", flags, dont_inherit=True)
    return code


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile_watched(self.get_data(self.path), self.path)


class OwnModules:
    """For sys.meta_path: imports and remembers the modules beside a script or on its own paths."""

    def __init__(self, folder: Path) -> None:
        self._foreign = set(sys.path) - {str(folder)}
        self.names: list[str] = []

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if path is not None and name.partition(".")[0] not in self.names:
            return None
        own = path or [folder for folder in sys.path if folder not in self._foreign]
        if name in sys.builtin_module_names or not (spec := PathFinder.find_spec(name, own)):
            return None
        first = PathFinder.find_spec(name, path)
        if first is None or first.origin != spec.origin:
            return None
        self.names.append(name)
        if isinstance(first.loader, SourceFileLoader):
            first.loader = _Loader(name, first.loader.path)
        return first
