import time

import pytest

from oncegate.adapters.blobs import FolderBlobs
from oncegate.domain.errors import Unavailable
from tests.support.races import at_once

DIGEST = "a" * 64


def test_a_digest_has_one_holder_at_a_time_though_each_removes_the_lock(tmp_path):
    inside, crowds = [], []

    def take_turns():
        blobs = FolderBlobs(tmp_path / "shared")
        for _ in range(25):
            with blobs.lock(DIGEST):
                inside.append(1)
                time.sleep(0.001)
                crowds.append(len(inside))
                inside.pop()

    assert at_once(*[take_turns] * 4) == [None] * 4
    assert crowds == [1] * 100
    assert FolderBlobs(tmp_path / "shared").in_doubt() == []


def test_an_error_leaves_the_digest_in_doubt_but_free(tmp_path):
    blobs = FolderBlobs(tmp_path)
    with pytest.raises(KeyError), blobs.lock(DIGEST):
        raise KeyError
    assert blobs.in_doubt() == [DIGEST]
    with blobs.lock(DIGEST):
        blobs.remove(DIGEST)
    assert blobs.in_doubt() == []


def test_looking_creates_nothing_and_an_unusable_folder_is_unavailable(tmp_path):
    blobs = FolderBlobs(tmp_path / "evidence")
    blobs.drop_abandoned()
    assert (blobs.in_doubt(), list(tmp_path.iterdir())) == ([], [])
    (tmp_path / "evidence").write_text("a file")
    with pytest.raises(Unavailable, match="The evidence folder failed: File exists"):
        blobs.draft()
