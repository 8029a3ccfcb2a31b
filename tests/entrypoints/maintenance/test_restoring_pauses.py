"""A restore keeps the pauses that the replaced database knows of."""


def test_a_pause_that_began_and_one_that_ended_since_the_backup(gate, apply, tmp_path):
    calendar = '[calendars.days]\nclosed = ["2027-01-05"]\n[defaults]\ncalendar = "days"\n'
    jobs = "".join(f'[jobs.{name}]\ncommand = "true"\n' for name in ("early", "late"))
    apply(calendar + jobs)
    gate.pause(reason="Before the backup", jobs="early")
    runs = [gate.trigger(name).id for name in ("early", "late")]
    gate.db.backup(tmp_path / "backup")
    gate.resume(jobs="early")
    gate.pause(reason="For the restore", jobs="late")
    apply(jobs, prune=True)

    gate.db.restore(tmp_path / "backup")
    assert [each.reason for each in gate.pauses()] == ["For the restore"]
    assert [gate.executions.show(each).waiting_for for each in runs] == ["worker", "pause"]
    assert gate.jobs.show("late").calendar.closed == ["2027-01-05"]
