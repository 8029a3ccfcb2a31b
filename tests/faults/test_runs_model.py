"""The runs model, on a few seeds. `MODEL_SEEDS=200` tries more."""

import os

import pytest

from tests.faults.runs_model import Model

pytestmark = pytest.mark.both_databases


@pytest.mark.parametrize("seed", range(int(os.environ.get("MODEL_SEEDS", "4"))))
def test_runs_stay_right_whatever_changes_around_them(
    gate, runtime, clock, database, tmp_path, seed
):
    model = Model(gate, runtime, clock, tmp_path, seed, can_restore=database.endswith(".db"))
    model.play(150)
    model.wind_down()
    assert all(model.made[move] for move in ("claim", "finish", "trigger", "edit_job"))
