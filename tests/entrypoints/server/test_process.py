import json
import logging

from oncegate.entrypoints.logs import Log
from oncegate.entrypoints.server import process


def test_what_a_library_logs_becomes_json_without_its_text(capsys, monkeypatch):
    monkeypatch.setattr(process, "_LIBRARIES", ["a_library"])
    process.log_to_stderr(Log())
    logger = logging.getLogger("a_library.part")
    logger.warning("Cannot parse %s", "a secret")
    logger.error("Failed", exc_info=ValueError("a secret"))
    printed = capsys.readouterr().err
    warning, failure = map(json.loads, printed.splitlines())
    assert warning["place"].startswith(__file__)
    assert failure["error"] == "ValueError"
    assert "secret" not in printed
