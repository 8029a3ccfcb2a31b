import subprocess

import pytest

from tests.support import processes
from tests.support.working import ended, working


@pytest.mark.parametrize("flags", [[], ["--follow"]])
def test_piped_output_is_the_bytes_that_the_job_printed(gate, apply, home, flags):
    apply(r"""jobs.latin.command = ["printf", 'caf\351']""")
    with working(gate):
        execution = ended(gate, gate.trigger("latin"))
    command = [*processes.PROGRAM, "--home", home, "executions", "output", execution.id, *flags]
    done = subprocess.run(command, env=processes.environment(), capture_output=True, check=True)
    assert done.stdout == b"caf\xe9"
