"""Every `message(code, template)` in the source."""

import ast
from pathlib import Path

import oncegate

ROOT = Path(oncegate.__file__).parent


def messages():
    for layer in "domain", "usecases", "adapters", "entrypoints":
        for path in sorted((ROOT / layer).rglob("*.py")):
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "message":
                    yield tuple(map(ast.literal_eval, node.args))
