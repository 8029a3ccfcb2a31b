"""One file goes from a remote worker, through a command on the gate, to another remote worker.

The gate is killed while each remote worker moves the file. Every process is real, and uses TLS.
"""

import argparse
import re
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from oncegate import Gate
from tests.support import processes
from tests.support.waiting import eventually, free_port
from tests.support.working import UNTIL_GO

MIB = 2**20
MOST_GROWTH = 32 * MIB
JOBS = """
[jobs.make]
runs_on = "web-1"
command = '''cd $ONCEGATE_FILES; head -c {size} /dev/urandom | tee 'a b&c' | sha256sum
    cd - > /dev/null; touch made; {until_go}'''
[jobs.copy]
command = 'mv $ONCEGATE_INPUTS/make/* $ONCEGATE_FILES/'
[jobs.check]
runs_on = "web-2"
command = 'sha256sum < "$ONCEGATE_INPUTS/copy/a b&c"'
[jobs.beside]
command = 'touch begun; cd web-1; {until_go}; echo kept > $ONCEGATE_FILES/note'
[jobs.warm]
command = 'true'
[jobs.flow]
steps.make = {{ job = "make" }}
steps.copy = {{ job = "copy", after = ["make"], inputs = ["make"] }}
steps.check = {{ job = "check", after = ["copy"], inputs = ["copy"] }}
"""


def peak(pid):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def written(folder, pattern):
    with suppress(FileNotFoundError):
        return sum(each.stat().st_size for each in folder.glob(pattern))
    return 0


def carry(folder, size, *, halfway):
    """Return how much each process's peak memory grew.

    Only a large file can be interrupted *halfway*. Otherwise the gate is away when the job ends.
    """
    home, port, growth = folder / "home", free_port(), {}
    (folder / "jobs.toml").write_text(JOBS.format(size=size, until_go=UNTIL_GO))
    with ExitStack() as stack:
        gate = stack.enter_context(Gate.create(home, worker=False))
        stack.callback(processes.end_command_workers, folder)
        gate.jobs.apply(folder / "jobs.toml")
        processes.run(home, "tls", "self-signed", "--host", "127.0.0.1")
        cert, key = home / "tls-cert.pem", home / "tls-key.pem"

        def options(name):
            (folder / name / "tmp").mkdir(parents=True, exist_ok=True)
            return {"cwd": folder / name, "env": {"TMPDIR": str(folder / name / "tmp")}}

        def serve():
            flags = "--tls-cert", cert, "--tls-key", key
            server = stack.enter_context(
                processes.serve(home, *flags, port=port, **options("gate"))
            )
            gate.executions.wait(gate.trigger("warm").id, timeout=60)
            # The command worker that has just run `warm` is the newest.
            relay = max(processes.command_workers(folder), key=lambda each: each.create_time())
            watched.update(gate=(server.pid, peak(server.pid)))
            watched["command worker"] = relay.pid, peak(relay.pid)
            return server

        def measure():
            for name, (pid, before) in watched.items():
                growth[name] = max(growth.get(name, 0), peak(pid) - before)

        def kill_gate_at(place, pattern):
            eventually(lambda: written(place, pattern) > size // 2, 600)
            measure()
            server.kill()
            assert written(place, pattern) < size, "The transfer had ended before the kill."

        watched = {}
        server = serve()
        for name in "web-1", "web-2":
            issued = gate.devices.issue(name, kind="worker", groups="default")
            (credential := folder / f"{name}.json").write_text(issued.model_dump_json())
            flags = "--url", server.url, "--ca-file", cert, "--credential", credential
            worker = stack.enter_context(processes.worker(folder / "none", *flags, **options(name)))
            watched[name] = worker.pid, peak(worker.pid)
        flow, beside = gate.trigger("flow"), gate.trigger("beside")
        eventually((folder / "begun").exists, 60)
        eventually((folder / "web-1/made").exists, 600)
        if not halfway:
            server.kill()
        (folder / "web-1/go").touch()
        if halfway:
            kill_gate_at(home, "evidence/.pending/*.draft")
            server = serve()
            kill_gate_at(folder / "web-2/tmp", "*/copy/*")
        serve()
        done = gate.executions.wait(flow.id, timeout=600)
        measure()
        steps = {each.name: gate.executions.show(each.id) for each in done.steps}
        assert done.status == "SUCCESS", [each.reason for each in steps.values()]
        assert steps["check"].output == steps["make"].output
        for name in "make", "copy":
            [file] = gate.executions.files(steps[name].id)
            assert (file.size, file.sha256) == (size, steps["make"].output.split()[0])
        assert gate.executions.wait(beside.id, timeout=60).status == "SUCCESS"
        [note] = gate.executions.files(beside.id)
        stored = [each.name for each in (home / "evidence").rglob("*") if each.is_file()]
        assert sorted(stored) == sorted([file.sha256, note.sha256])
        assert [each for each in folder.glob("*/tmp/oncegate-files-*/**/*") if each.is_file()] == []
    return growth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=1024)
    size, started = parser.parse_args().mib * MIB, time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        growth = carry(Path(folder), size, halfway=True)
    print(f"{size // MIB} MiB arrived intact in {time.monotonic() - started:.0f} s.")
    for name, grown in growth.items():
        print(f"{name}: its peak memory grew by {grown / MIB:.1f} MiB.")
    assert max(growth.values()) < MOST_GROWTH


if __name__ == "__main__":
    main()
