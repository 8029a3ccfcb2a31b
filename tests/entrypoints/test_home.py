"""A home: its settings, and keeping it from git and from other users."""

import subprocess

import pytest

from oncegate import Gate
from oncegate.domain.errors import Misconfigured


@pytest.fixture
def untracked(tmp_path):
    """What git would add, in a new repository."""

    def git(*words):
        return subprocess.check_output(["git", "-C", tmp_path, *words], text=True).split()

    git("init", "--quiet")
    return lambda: git("ls-files", "--others", "--exclude-per-directory=.gitignore")


@pytest.mark.parametrize(
    "files", [{}, {"oncegate.toml": 'lease = "1m"'}, {"peppers": "test-pepper-" * 3}]
)
def test_a_home_made_by_hand_is_closed_and_ignored(tmp_path, untracked, files):
    (home := tmp_path / "home").mkdir(0o755)
    for name, text in files.items():
        (home / name).write_text(text)
    with Gate.create(home):
        assert untracked() == []
    assert home.stat().st_mode & 0o777 == 0o700


def test_a_folder_in_other_use_hides_only_the_gates_files(tmp_path, untracked):
    tmp_path.chmod(0o755)
    (tmp_path / ".gitignore").write_text("*.log")
    for name in "jobs.toml", "old.log":
        (tmp_path / name).touch()
    Gate.create(tmp_path).close()
    rules = (tmp_path / ".gitignore").read_text()
    with Gate.create(tmp_path):
        assert untracked() == [".gitignore", "jobs.toml"]
    assert (tmp_path / ".gitignore").read_text() == rules
    assert tmp_path.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(
    ("line", "ending"),
    [("lease = 30", "did you mean '30s'?"), ("database = 5", "It must be text.")],
)
def test_a_wrong_setting_is_named_in_a_plain_sentence(home, line, ending):
    (home / "oncegate.toml").write_text(line)
    with pytest.raises(Misconfigured, match=f"The setting '{line.split()[0]}' is wrong") as raised:
        Gate.open(home)
    assert str(raised.value).endswith(ending)
