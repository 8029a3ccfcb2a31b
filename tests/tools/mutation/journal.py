"""What became of each mutant in earlier runs. An edit of its function makes it a new mutant."""

import hashlib

from tests.tools.mutation.trials import Fate


class Journal:
    def __init__(self, path):
        path.parent.mkdir(exist_ok=True)
        path.touch()
        self._path, self._fates = path, dict(map(str.split, path.read_text().splitlines()))

    def fate(self, mutant):
        name = self._fates.get(_key(mutant))
        return Fate[name] if name else None

    def add(self, mutant, fate):
        with self._path.open("a") as file:
            print(_key(mutant), fate.name, file=file)


def _key(mutant):
    return hashlib.sha256(f"{mutant.name} {mutant.source}".encode()).hexdigest()
