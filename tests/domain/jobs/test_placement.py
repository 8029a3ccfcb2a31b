import pytest

from oncegate.domain.jobs.placement import Claimant, Placement, RunnerKind


@pytest.mark.parametrize(("only_labelled", "taken"), [(False, True), (True, False)])
def test_a_worker_can_be_kept_to_the_jobs_that_name_a_label(only_labelled, taken):
    worker = Claimant("web-1", labels=frozenset({"web"}), only_labelled=only_labelled)
    assert worker.can_take("default", Placement(labels=("web",)))
    assert worker.can_take("default", Placement()) is taken


def test_a_function_runs_only_for_the_tenant_that_registered_it():
    worker = Claimant("app", "shop", functions=frozenset({"report"}))
    report = Placement(RunnerKind.FUNCTION, "report")
    assert (worker.can_take("shop", report), worker.can_take("other", report)) == (True, False)


def test_an_unknown_kind_of_runner_is_an_error():
    with pytest.raises(AssertionError, match="mainframe"):
        Claimant("web-1").can_take("default", Placement("mainframe"))
