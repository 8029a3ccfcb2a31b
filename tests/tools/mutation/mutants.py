"""Small wrong versions of every function and method in a module.

The operators are mutmut's. Its own runner passes over decorated functions, which here means the
properties and every write that ends access, so the mutants are swapped in as code objects instead.
"""

import ast
import difflib
import importlib
import inspect
import textwrap
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import CodeType

import libcst as cst
from libcst.metadata import MetadataWrapper, PositionProvider
from mutmut.mutation.mutators import mutation_operators


def drop_statement(statement):
    """mutmut never removes a call or a `raise`, which is how a check goes missing."""
    if isinstance(statement, cst.Raise) or isinstance(statement.value, cst.Call | cst.Await):
        yield cst.Pass()


def drop_operand(operation):
    for side in operation.left, operation.right:
        needs_parentheses = "\n" in _text(side) and not side.lpar
        parentheses = {"lpar": operation.lpar, "rpar": operation.rpar} if needs_parentheses else {}
        yield side.with_changes(**parentheses)


OPERATORS = [
    # Changing a string's case finds nothing that changing its ends does not.
    *(
        (kind, make)
        for kind, name, make in mutation_operators
        if name not in {"string.lower", "string.upper"}
    ),
    (cst.Expr | cst.Raise, drop_statement),
    (cst.BooleanOperation, drop_operand),
]


@dataclass
class Mutant:
    file: Path
    qualname: str
    lines: range
    function: cst.FunctionDef
    original: str
    swap: tuple[cst.CSTNode, cst.CSTNode]

    @cached_property
    def module(self):
        return _module(self.file)

    @property
    def name(self):
        return f"{self.module}.{self.qualname}"

    @cached_property
    def source(self):
        return _text(self.function.deep_replace(*self.swap))

    @property
    def change(self):
        """The lines that it takes out, and those that it puts in."""
        diff = list(difflib.unified_diff(*map(str.splitlines, (self.original, self.source)), n=0))
        return tuple(
            " ".join(line[1:].strip() for line in diff[2:] if line[0] == sign) for sign in "-+"
        )

    def install(self):
        target = importlib.import_module(f"oncegate.{self.module}")
        for name in self.qualname.split("."):
            target = inspect.getattr_static(target, name)
        if hasattr(target, "cache_clear"):  # Or the original's result would hide the mutant.
            target.cache_clear()
        target = inspect.unwrap(getattr(target, "fget", target))
        # A code object must keep its closure, which super() gives it.
        source = self.source + "".join(f"    {name}\n" for name in target.__code__.co_freevars)
        with warnings.catch_warnings(action="ignore"):
            code = compile(f"class _:\n{textwrap.indent(source, '    ')}", self.name, "exec")
        for name in ("_", self.function.name.value):
            [code] = (c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
        target.__code__ = code


def function_names(file):
    """Python's own parser lists them in a fraction of the time that libcst takes."""
    for node in ast.parse(file.read_text("utf-8")).body:
        prefix, members = (
            (f"{node.name}.", node.body) if type(node) is ast.ClassDef else ("", [node])
        )
        for each in members:
            if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef):
                yield f"{_module(file)}.{prefix}{each.name}"


def mutants(file, names):
    """Those of the functions in *file* that are among *names*."""
    if names.isdisjoint(function_names(file)):
        return
    wrapper = MetadataWrapper(cst.parse_module(file.read_text("utf-8")))
    places = wrapper.resolve(PositionProvider)
    for qualname, function in _functions(wrapper.module.body):
        if f"{_module(file)}.{qualname}" not in names:
            continue
        original = _text(function)
        for node, statement in _nodes(function.body, function):
            lines = range(places[statement].start.line, places[statement].end.line + 1)
            for kind, make in OPERATORS:
                for wrong in make(node) if isinstance(node, kind) else ():
                    if not _shifts_arguments(node, wrong):
                        yield Mutant(file, qualname, lines, function, original, (node, wrong))


def _module(file):
    parts = file.relative_to(Path("oncegate").absolute()).with_suffix("").parts
    return ".".join(parts).removesuffix(".__init__")


def _shifts_arguments(node, wrong):
    """Such a call only raises TypeError, which would pad the score."""
    if not (isinstance(node, cst.Call) and isinstance(wrong, cst.Call)):
        return False
    return any(not a.keyword and a not in wrong.args for a in node.args) and len(wrong.args) < len(
        node.args
    )


def _functions(body, prefix=""):
    for node in body:
        if isinstance(node, cst.FunctionDef):
            yield prefix + node.name.value, node
        elif isinstance(node, cst.ClassDef):
            yield from _functions(node.body.body, f"{node.name.value}.")


def _nodes(node, statement):
    if isinstance(node, cst.BaseStatement):
        statement = node
    if not isinstance(node, cst.Annotation):
        yield node, statement
        for child in node.children:
            yield from _nodes(child, statement)


def _text(function):
    return cst.Module([]).code_for_node(function)
