import subprocess

from tests.support.docs import ROOT, block


def test_the_two_commands_set_up_and_then_run_what_they_say():
    """Running them here would recurse; the quickstart and the suite have their own tests."""
    run, test = (line.partition("#")[0].split() for line in block("README.md", "make").splitlines())
    for command, program in (run, "oncegate quickstart"), (test, "pytest"):
        steps = subprocess.check_output(
            [*command, "--dry-run", "--always-make"], cwd=ROOT, text=True
        )
        assert steps.index("-m venv") < steps.index(" sync ") < steps.index(program)
