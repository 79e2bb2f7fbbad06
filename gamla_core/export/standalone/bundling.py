"""The source of some of this package's definitions, with all that they use, as one module (tree shaking)."""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cache
from importlib import import_module
from symtable import SymbolTable, symtable
from types import ModuleType
from typing import Any, NamedTuple

_PACKAGE = __name__.partition(".")[0]


def bundle(roots: Iterable[Any], methods: Iterable[str], stand_ins: ModuleType) -> str:
    """Classes keep only `methods` and those that the code names. A name that `stand_ins` defines is taken from it."""
    roots, wanted = list(roots), set(methods)
    while True:
        walk = _Walk(wanted, stand_ins.__name__)
        for root in roots:
            walk.add(root.__module__, root.__name__)
        named = {attribute for kept in walk.kept for attribute in kept.attributes}
        if named <= wanted:
            return "\n\n\n".join(["\n".join(sorted(walk.imports)), *(kept.source for kept in walk.kept)])
        wanted |= named


class _Statement(NamedTuple):
    """A definition, with the global names and the attributes that it uses."""

    source: str
    names: list[str]
    attributes: set[str]


class _Walk:
    """Depth first, so that each definition comes after those that it uses."""

    def __init__(self, methods: set[str], stand_ins: str) -> None:
        self.kept: list[_Statement] = []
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
            self._keep(module, node, key)
        else:
            assert self._homes[key] == module, f"{module} and {self._homes[key]} both define {key}"

    def _keep(self, module: str, node: ast.stmt, name: str) -> None:
        members = node.body if isinstance(node, ast.ClassDef) else []
        methods = {each.name for each in members if isinstance(each, ast.FunctionDef) and each.name[:2] != "__"}
        statement = _statement(node, name, frozenset(methods - self._methods))
        for used in statement.names:
            self.add(module, used)
        self.kept.append(statement)


@cache
def _statement(node: ast.stmt, name: str, unused: frozenset[str]) -> _Statement:
    """A function under this `name`, or a class without its `unused` methods. Most are the same on every walk."""
    node = copy(node)
    if isinstance(node, ast.FunctionDef):
        node.name = name
    if isinstance(node, ast.ClassDef):
        node.body = [each for each in node.body if getattr(each, "name", None) not in unused]
    source = ast.unparse(_WithoutAnnotations().visit(node))
    attributes = {each.attr for each in ast.walk(node) if isinstance(each, ast.Attribute)}
    return _Statement(source, list(_global_names(symtable(source, name, "exec"))), attributes)


def _global_names(scope: SymbolTable) -> Iterator[str]:
    yield from (each.get_name() for each in scope.get_symbols() if each.is_global() and each.is_referenced())
    for inner in scope.get_children():
        yield from _global_names(inner)


@cache
def _definitions(module: str) -> dict[str, ast.stmt]:
    """A module's top-level names, each with a statement of its own."""
    definitions: dict[str, ast.stmt] = {}
    for node in ast.parse(inspect.getsource(import_module(module))).body:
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
