import json

from tests.support.waiting import eventually
from tests.support.working import working


def test_a_worker_logs_a_folder_that_has_gone_since_apply(gate, runtime, apply, tmp_path):
    (folder := tmp_path / "release").mkdir()
    changes = apply('defaults = { command = "true", cwd = "release" }\njobs = { a = {}, b = {} }')
    assert [change.remarks for change in changes] == [[], []]
    folder.rmdir()
    lines = []
    runtime.log.sink = lambda _, line: lines.append(json.loads(line))
    with working(gate):
        [line] = eventually(lambda: [each for each in lines if each["event"] == "job_remark"])
    assert (line["level"], line["jobs"], line["count"]) == ("warning", ["a", "b"], 2)
    assert str(folder) in line["remark"]
