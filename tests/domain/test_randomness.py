import re

from tests.support.messages import ROOT

DIRECT = re.compile(r"^\s*(import|from) (secrets|random)\b|\b(uuid[14]|urandom)\b", re.MULTILINE)


def test_the_inner_layers_take_randomness_only_from_its_port():
    files = [path for layer in ("domain", "usecases") for path in (ROOT / layer).rglob("*.py")]
    assert len(files) > 100
    assert [path.name for path in files if DIRECT.search(path.read_text("utf-8"))] == []
