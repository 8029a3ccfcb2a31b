"""Mutation testing of domain and usecases: `python -m tests.mutation ['usecases.doors.*' ...]`."""

import os
import shutil
import sys
import tempfile
import tomllib
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.mutation.mutants import function_names, mutants
from tests.mutation.trials import Fate, Trials

LAYERS = ("domain", "usecases")
LEAST = 0.9
ROOT = Path(__file__).parents[2]
ACCESS = tomllib.loads(Path(__file__).with_name("access.toml").read_text("utf-8"))
EQUIVALENT = {
    (function, text)
    for reason in ACCESS["equivalent"]
    for function, texts in reason["in"].items()
    for text in texts
}


def main(patterns):
    # In memory where possible: tens of thousands of commits would otherwise wait for the disk.
    memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    with tempfile.TemporaryDirectory(dir=memory) as scratch:
        enter_copy(Path(scratch))
        folders = [Path("oncegate", layer).absolute() for layer in LAYERS]
        files = [file for folder in folders for file in sorted(folder.rglob("*.py"))]
        names = [name for file in files for name in function_names(file)]
        for pattern in (*patterns, *ACCESS["checks"]):
            if not any(fnmatchcase(name, pattern) for name in names):
                return f"No function matches {pattern!r}."
        chosen = {name for name in names if matches(name, patterns or ["*"])}
        made = [mutant for file in files for mutant in mutants(file, chosen)]
        homes, tally = Path(scratch, "homes"), Tally()
        trials = Trials(made, folders, homes, tally.count)
        options = ["-q", "-s", "-k", "not postgres", "--timeout=0", f"--basetemp={homes}"]
        failed = pytest.main([*options, *(f"tests/{layer}" for layer in LAYERS)], [trials])
        return failed or tally.verdict()


def enter_copy(scratch):
    for name in ("oncegate", "tests"):
        shutil.copytree(ROOT / name, scratch / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", scratch)
    os.chdir(scratch)
    sys.path.insert(0, str(scratch))
    sys.modules["tests"].__path__ = [str(scratch / "tests")]


def matches(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in patterns)


class Tally(Counter):
    def count(self, mutant, fate):
        guards = matches(mutant.name, ACCESS["checks"])
        self.update(["all", fate, "access"] if guards else ["all", fate])
        if fate is Fate.SURVIVED:
            old, new = mutant.change
            kind = "survivor"
            if guards:
                text = old if new in ("", "pass") else new
                kind = "equivalent" if (mutant.name, text) in EQUIVALENT else "ACCESS"
            self[kind] += 1
            print(f"{kind} {mutant.name}:{mutant.lines.start}\n  - {old}\n  + {new}", flush=True)

    def verdict(self):
        killed = self["all"] - self[Fate.SURVIVED]
        print(
            f"\n{killed} of {self['all']} mutants killed ({killed / self['all']:.1%}), "
            f"{self[Fate.LOOPED] + self[Fate.HUNG]} of them by a time limit.\n"
            f"Of {self['access']} in checks of access, {self['ACCESS']} survived, "
            f"beside {self['equivalent']} listed as equivalent."
        )
        return int(killed < LEAST * self["all"] or self["ACCESS"] > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
