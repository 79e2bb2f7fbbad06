"""The source of some of this package's definitions, with all that they use, as one module (tree shaking)."""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import cache
from importlib import import_module
from symtable import SymbolTable, symtable
from types import ModuleType
from typing import Any

_PACKAGE = __name__.partition(".")[0]


def bundle(roots: Iterable[Any], methods: Iterable[str], stand_ins: ModuleType) -> str:
    """Classes keep only `methods` and those that the code names. A name that `stand_ins` defines is taken from it."""
    roots, wanted = list(roots), set(methods)
    while True:
        walk = _Walk(wanted, stand_ins.__name__)
        for root in roots:
            walk.add(root.__module__, root.__name__)
        named = {node.attr for kept in walk.kept for node in ast.walk(kept) if isinstance(node, ast.Attribute)}
        if named <= wanted:
            return "\n\n\n".join(["\n".join(sorted(walk.imports)), *map(ast.unparse, walk.kept)])
        wanted |= named


class _Walk:
    """Depth first, so that each definition comes after those that it uses."""

    def __init__(self, methods: set[str], stand_ins: str) -> None:
        self.kept: list[ast.stmt] = []
        self.imports: set[str] = set()
        self._methods, self._stand_ins = methods, stand_ins
        self._homes: dict[str, str] = {}

    def add(self, module: str, name: str, alias: str | None = None) -> None:
        if name not in _definitions(module):
            return
        if not isinstance(_definitions(self._stand_ins).get(name), ast.ImportFrom | None):
            module = self._stand_ins
        node = _definitions(module)[name]
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith(_PACKAGE):
            self.add(str(node.module), node.names[0].name, name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            library = (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
            assert library in {"numpy", *sys.stdlib_module_names}, f"{module} needs {library} to evaluate a model"
            self.imports.add(ast.unparse(node))
        elif (key := alias or name) not in self._homes:
            self._homes[key] = module
            self._keep(module, deepcopy(node), key)
        else:
            assert self._homes[key] == module, f"{module} and {self._homes[key]} both define {key}"

    def _keep(self, module: str, node: ast.stmt, name: str) -> None:
        if isinstance(node, ast.FunctionDef):
            node.name = name
        if isinstance(node, ast.ClassDef):
            node.body = [
                each
                for each in node.body
                if not isinstance(each, ast.FunctionDef) or each.name in self._methods or each.name.startswith("__")
            ]
        for used in _global_names(symtable(ast.unparse(node), module, "exec")):
            self.add(module, used)
        self.kept.append(node)


def _global_names(scope: SymbolTable) -> Iterator[str]:
    yield from (each.get_name() for each in scope.get_symbols() if each.is_global() and each.is_referenced())
    for inner in scope.get_children():
        yield from _global_names(inner)


@cache
def _definitions(module: str) -> dict[str, ast.stmt]:
    """A module's top-level names, each with a statement of its own, without annotations."""
    definitions: dict[str, ast.stmt] = {}
    for node in _WithoutAnnotations().visit(ast.parse(inspect.getsource(import_module(module)))).body:
        match node:
            case ast.Import(names=[alias]):
                definitions[alias.asname or alias.name] = node
            case ast.ImportFrom(module=source, names=aliases):
                definitions |= {each.asname or each.name: ast.ImportFrom(source, [each], 0) for each in aliases}
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                definitions[name] = node
    return definitions


class _WithoutAnnotations(ast.NodeTransformer):
    """They would draw in types that nothing runs. Fields keep one, by which dataclasses know them."""

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Name("object", ast.Load())
        return node
