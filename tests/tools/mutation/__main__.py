"""Mutation testing of domain and usecases. `make mutate ARGS=--help` lists the options."""

import argparse
import os
import shutil
import sys
import tempfile
import tomllib
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.tools.mutation.journal import Journal
from tests.tools.mutation.mutants import function_names, mutants
from tests.tools.mutation.trials import Fate, Trials

LAYERS = ("domain", "usecases")
LEAST = 0.9
ROOT = Path(__file__).parents[3]
ACCESS = tomllib.loads(Path(__file__).with_name("access.toml").read_text("utf-8"))
EQUIVALENT = {
    (function, text)
    for reason in ACCESS["equivalent"]
    for function, texts in reason["in"].items()
    for text in texts
}


def options():
    parser = argparse.ArgumentParser(prog="python -m tests.tools.mutation")
    add = parser.add_argument
    add("patterns", nargs="*", help="the functions to mutate, such as 'usecases.tokens.*'")
    add("--access", action="store_true", help="mutate only checks of access")
    add("--again", action="store_true", help="try only what earlier runs have not settled")
    add("--tests", nargs="+", default=[f"tests/{layer}" for layer in LAYERS], metavar="PATH")
    return parser.parse_args()


def main(patterns, access, again, tests):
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
        chosen = {name for name in chosen if not access or matches(name, ACCESS["checks"])}
        journal, tally, untried = Journal(ROOT / "build" / "mutation.txt"), Tally(), []
        for mutant in (each for file in files for each in mutants(file, chosen)):
            fate = journal.fate(mutant) if again else None
            if fate is None or (fate is Fate.SURVIVED and entry(mutant) not in EQUIVALENT):
                untried.append(mutant)
            else:
                tally.count(mutant, fate)

        def tell(mutant, fate):
            journal.add(mutant, fate)
            tally.count(mutant, fate)

        homes = Path(scratch, "homes")
        homes.mkdir()
        flags = ["-q", "-s", "-k", "not postgres", "--timeout=0", f"--basetemp={homes}"]
        failed = untried and pytest.main([*flags, *tests], [Trials(untried, folders, homes, tell)])
        expected = {each for each in EQUIVALENT if each[0] in chosen or each[0] not in names}
        return failed or tally.verdict(expected)


def enter_copy(scratch):
    for name in ("oncegate", "tests"):
        shutil.copytree(ROOT / name, scratch / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", scratch)
    os.chdir(scratch)
    sys.path.insert(0, str(scratch))
    sys.modules["tests"].__path__ = [str(scratch / "tests")]


def matches(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def entry(mutant):
    """How the list of equivalents names it."""
    old, new = mutant.change
    return mutant.name, old if new in ("", "pass") else new


def show(kind, mutant):
    old, new = mutant.change
    print(f"{kind} {mutant.name}:{mutant.lines.start}\n  - {old}\n  + {new}", flush=True)


class Tally(Counter):
    def count(self, mutant, fate):
        guards = matches(mutant.name, ACCESS["checks"])
        self.update(["all", fate, "access"] if guards else ["all", fate])
        if fate is Fate.SURVIVED:
            kind = "survivor"
            if guards:
                kind = "equivalent" if entry(mutant) in EQUIVALENT else "ACCESS"
            self.update([kind, entry(mutant)])
            show(kind, mutant)
        elif fate is not Fate.KILLED:
            show(fate.name.lower(), mutant)

    def verdict(self, expected):
        """An entry of *expected* that no survivor needs might one day excuse a real one."""
        stale = sorted(each for each in expected if not self[each])
        for function, text in stale:
            print(f"STALE {function}\n    {text}")
        killed = self["all"] - self[Fate.SURVIVED]
        print(
            f"\n{killed} of {self['all']} mutants killed ({killed / self['all']:.1%}), "
            f"{self[Fate.LOOPED] + self[Fate.HUNG]} of them by a time limit.\n"
            f"Of {self['access']} in checks of access, {self['ACCESS']} survived, "
            f"beside {self['equivalent']} listed as equivalent."
        )
        return int(killed < LEAST * self["all"] or self["ACCESS"] > 0 or bool(stale))


if __name__ == "__main__":
    sys.exit(main(**vars(options())))
