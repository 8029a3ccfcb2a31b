"""Flushing as macOS needs it. Its `fcntl` is imitated here, because the suite runs on Linux."""

import errno
import fcntl
import os

import pytest

from oncegate.adapters.blobs import FolderBlobs


@pytest.mark.parametrize("supported", [True, False])
def test_evidence_is_flushed_through_the_drives_cache(tmp_path, monkeypatch, supported):
    calls = []

    def control(descriptor, command):
        if not supported:
            raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))
        calls.append(command)

    draft = FolderBlobs(tmp_path).draft()
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append("fsync"))
    draft.keep()
    draft.discard()
    assert calls == [51 if supported else "fsync"] * 2  # The file, and then its folder.
