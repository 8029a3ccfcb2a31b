import pytest

from oncegate.entrypoints.cli import main
from tests.support.logins import device_headers


@pytest.fixture
def command(home, capsys):
    """Run a command in this process. Returns its exit status, stdout and stderr."""

    def command(*words, home=home):
        status = main(["--home", str(home), *map(str, words)])
        return status, *capsys.readouterr()

    return command


@pytest.fixture
def attach(gate, apply, http):
    """Upload evidence as a device does. Returns its record."""
    apply('jobs.photo.command = "true"', "photo.toml")
    headers = device_headers(gate.devices.issue("camera", jobs="photo"))
    execution = gate.executions.cancel(gate.trigger("photo").id)

    def attach(data):
        url = f"/api/v1/device/executions/{execution.id}/evidence"
        return http.post(url, headers=headers, files={"file": ("a.bin", data)}).json()["data"]

    return attach
