import json
import os
import shutil
import subprocess
import tomllib

import pytest

from tests.support.docs import ROOT


def test_the_sbom_lists_what_is_shipped_at_its_locked_version(tmp_path):
    uv = shutil.which("uv", path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
    if not (uv and shutil.which("make")):
        pytest.skip("uv or make is not installed")
    path = tmp_path / "sbom.json"
    subprocess.run(["make", "-s", "sbom", f"UV={uv}", f"SBOM={path}"], cwd=ROOT, check=True)
    sbom = json.loads(path.read_text())
    listed = {(each["name"], each["version"]) for each in sbom["components"]}
    locked = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    assert (sbom["bomFormat"], sbom["metadata"]["component"]["name"]) == ("CycloneDX", "oncegate")
    assert listed < {(each["name"], each["version"]) for each in locked}
    names = {name for name, _ in listed}
    assert names > {"pyotp", "psycopg", "markupsafe"}  # These are direct, optional and indirect.
    assert names.isdisjoint({"pytest", "ruff"})
