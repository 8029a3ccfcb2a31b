import json

from tests.support.waiting import eventually
from tests.support.working import working


def test_a_worker_logs_a_folder_that_has_gone_since_apply(gate, apply, tmp_path, caplog):
    (folder := tmp_path / "release").mkdir()
    changes = apply('defaults = { command = "true", cwd = "release" }\njobs = { a = {}, b = {} }')
    assert [change.remarks for change in changes] == [[], []]
    folder.rmdir()
    with working(gate):
        [logged] = eventually(lambda: [each for each in caplog.messages if '"job_remark"' in each])
    line = json.loads(logged)
    assert (line["level"], line["jobs"], line["count"]) == ("warning", ["a", "b"], 2)
    assert str(folder) in line["remark"]
