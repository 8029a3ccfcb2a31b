"""What is outside a person's grant does not exist for them."""

import pytest

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant
from oncegate.domain.access.roles import Role
from oncegate.domain.errors import ExecutionNotFound, Forbidden, Invalid, JobNotFound
from oncegate.domain.jobs.approvals import Approval
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.paging import EVERYTHING, Paging
from oncegate.domain.runs.executions import Status
from oncegate.domain.secret import MASK
from oncegate.usecases.access import audit, granted_jobs
from oncegate.usecases.jobs import jobs, start_rights
from oncegate.usecases.people import users
from oncegate.usecases.runs import approvals, executions, search
from tests.support.backlogs import multiply, work_of
from tests.support.flows import flow, step
from tests.support.people import change, person
from tests.support.refusals import refused
from tests.support.stage import definition

pytestmark = pytest.mark.both_databases

NEEDS = "needs either jobs and groups, or all jobs."
TAKES_NONE = "takes no jobs or groups; viewers and operators do."
RESERVED = "are reserved for"


@pytest.fixture
def vic(stage):
    stage.apply(
        definition("report"),
        definition("invoice", group="billing"),
        definition("reports-secret", group="secret"),
    )
    stage.abroad.job("report")
    return person(stage, "vic", Role.VIEWER, ["audit:read"], jobs=["report"], groups=["billing"])


def listed(stage, by, status=None, paging=EVERYTHING):
    page = stage.read(executions.page, by, paging, filters.Executions(status=status))
    return [each.id for each in page.records], page.total


def test_lists_pickers_and_suggestions_hold_only_granted_jobs(stage, vic):
    assert stage.read(jobs.names, vic) == ["invoice", "report"]
    assert stage.read(jobs.first_groups, vic, 9) == ["billing", "default"]
    assert stage.read(jobs.first, vic, 9, Grant.of([], ["secret"])).total == 2
    assert stage.read(jobs.page, vic, Paging(size=1)).total == 2
    assert stage.read(jobs.page, vic, Paging(size=1), filters.Jobs("re")).total == 1
    with pytest.raises(JobNotFound) as caught:
        stage.read(jobs.show, vic, "reports-secrets")
    assert "'reports-secret'" not in caught.value.detail


def test_executions_are_paged_counted_and_searched_within_the_grant(stage, vic):
    stage.abroad.cancel(stage.abroad.run())
    names = ["report", "reports-secret", "invoice", "invoice", "reports-secret", "report", "report"]
    ended = [stage.finish(stage.running(name), printed=b"done") for name in names]
    own = [each.id for each in reversed(ended) if "secret" not in each.job_name]
    waiting, _ = stage.run(), stage.run("reports-secret")
    assert listed(stage, vic) == ([waiting.id, *own], 6)
    assert listed(stage, vic, Status.ACCEPTED) == ([waiting.id], 1)
    assert listed(stage, vic, Status.CANCELLED) == ([], 0)
    for number in range(3):
        page = listed(stage, vic, Status.SUCCESS, Paging(number + 1, 2))
        assert page == (own[2 * number : 2 * number + 2], 5)
    done = filters.Executions(grep="done")
    first = stage.read(executions.page, vic, Paging(size=3), done)
    rest = stage.read(executions.page, vic, Paging(after=first.next), done)
    assert [each.id for each in (*first.records, *rest.records)] == own


def test_a_job_outside_the_grant_cannot_be_seen_started_or_asked_for_in_a_list(stage, vic):
    sam = person(stage, "sam", groups=["billing"])
    for ask in (
        lambda: stage.read(jobs.show, sam, "report"),
        lambda: stage.run("report", by=sam),
        lambda: stage.read(granted_jobs.narrowed_grant, sam, "report"),
    ):
        with refused(JobNotFound, "There is no job 'report'."):
            ask()


def test_a_request_for_approval_names_no_step_outside_the_grant(stage, vic):
    stage.job("reports-secret", group="secret", params=(Param("n", ParamType.INTEGER),))
    steps = {"a": step("report"), "b": step("invoice"), "c": step("reports-secret", n=1)}
    stage.apply(flow("close", steps, group="billing", approval=Approval(("vic",))))
    request = stage.read(approvals.request_of, vic, stage.run("close").id)
    assert request.definition.target.steps == steps | {"c": step(MASK)}


def test_a_step_whose_job_does_not_exist_looks_like_one_outside_the_grant(stage, vic):
    stage.apply(flow("close", {"a": step("missing")}, group="billing"))
    for asker, shown in (vic, MASK), (stage.admin(), "missing"):
        assert stage.read(jobs.show, asker, "close")[1].target.steps["a"].job == shown


def test_a_short_id_outside_the_grant_is_like_an_unknown_one(stage, vic):
    refusals = set()
    for short in stage.run("reports-secret").id[-8:], "0123abcd":
        with pytest.raises(ExecutionNotFound) as caught:
            stage.read(executions.detail, vic, short)
        refusals.add(caught.value.detail)
    assert len(refusals) == 1
    own = stage.run()
    assert stage.read(executions.detail, vic, own.id[-8:]).execution.id == own.id


def test_the_audit_log_shows_only_the_events_of_granted_jobs(stage, vic):
    def targets():
        page = stage.read(audit.page, vic, EVERYTHING)
        return sorted(event.target for event in page.records)

    stage.token()
    assert targets() == ["invoice", "report"]
    change(stage, "vic", all_jobs=True)
    assert targets() == ["invoice", "report", "reports-secret"]
    change(stage, "vic", can=[])
    with pytest.raises(Forbidden):
        targets()


def test_a_change_holds_from_the_next_request(stage, vic):
    with pytest.raises(Forbidden):
        stage.run(by=vic)
    change(stage, "vic", role=Role.OPERATOR)
    started = stage.run("invoice", by=vic)
    assert stage.read(jobs.names, vic) == ["invoice", "report"]
    stage.job("invoice", group="secret")
    with pytest.raises(ExecutionNotFound):
        stage.cancel(started, by=vic)
    change(stage, "vic", groups=["secret"], teams=["Team:SRE"])
    assert stage.read(jobs.names, vic) == ["invoice", "reports-secret"]
    action, _, _, before, after = stage.last_event()
    assert (action, before["jobs"], after["jobs"]) == ("user.update", ["report"], [])
    assert after["teams"] == ["sre"]
    assert change(stage, "vic", jobs=["report"]).grant == Grant.of(["report"], [])


@pytest.mark.parametrize(
    ("name", "role", "access", "said"),
    [
        ("new", Role.VIEWER, {}, f"The role 'viewer' {NEEDS}"),
        (
            "new",
            Role.OPERATOR,
            {"jobs": ["report"], "all_jobs": True},
            f"The role 'operator' {NEEDS}",
        ),
        ("new", Role.ADMIN, {"jobs": ["report"]}, f"The role 'admin' {TAKES_NONE}"),
        ("new", Role.BUYER, {"all_jobs": True}, f"The role 'buyer' {TAKES_NONE}"),
        ("new", Role.BUYER, {"teams": ["sre"]}, "A buyer cannot be in a team."),
        (
            "new",
            Role.VIEWER,
            {"jobs": ["reprot"]},
            "There is no job 'reprot'; did you mean 'report'?",
        ),
        ("new", Role.ADMIN, {"teams": ["team:"]}, "A team must be 1 to 100 printable characters."),
        (
            "ＳＳＯ:ada",
            Role.ADMIN,
            {},
            f"Names that begin with 'sso:' {RESERVED} people from single sign-on.",
        ),
        ("team:sre", Role.ADMIN, {}, f"Names that begin with 'team:' {RESERVED} teams."),
    ],
)
def test_access_that_makes_no_sense_is_refused(stage, name, role, access, said):
    stage.job()
    with refused(Invalid, said):
        stage.write(users.create, stage.local_caller, name, role, [], "x", users.UserSpec(**access))


def test_a_demoted_admin_keeps_neither_every_job_nor_token_permissions_by_omission(stage):
    stage.user(can=["tokens:*"])
    with pytest.raises(Invalid, match="needs either"):
        change(stage, "ada", role=Role.OPERATOR, can=[])
    with refused(Invalid, "Only an admin can hold token permissions."):
        change(stage, "ada", role=Role.OPERATOR, all_jobs=True)
    with refused(Invalid, "A buyer cannot take another role, nor anyone else become a buyer."):
        change(stage, "ada", role=Role.BUYER, can=[])
    assert change(stage, "ada", role=Role.VIEWER, groups=["a"], can=[]).grant == Grant.of([], "a")
    assert change(stage, "ada", role=Role.ADMIN).grant is None


def test_who_lists_exactly_what_can_start_a_job(stage, vic, clock):
    stage.job("invoice", group="billing", schedule="@daily")
    stage.token("expired", groups=["billing"])
    clock.advance("90d")
    ci = stage.token(groups=["billing"]).token
    stage.token("elsewhere"), stage.token("reader", scopes=["jobs:read"], groups=["billing"])
    stage.revoke(stage.token("revoked", jobs=["invoice"]).token.key_id)
    stage.abroad.token(groups=["billing"]), stage.abroad.user("finn")
    stage.user("ada"), stage.user("bo", Role.BUYER), stage.former_admin()
    person(stage, "olga", jobs=["invoice"]), person(stage, "oscar", jobs=["report"])
    assert stage.read(start_rights.of_job, stage.local_caller, "invoice") == [
        start_rights.Starter("token", "ci", "group billing", ci.key_id),
        start_rights.Starter("person", "ada", "admin, all jobs"),
        start_rights.Starter("person", "olga", "operator, job invoice"),
        start_rights.Starter("schedule", "@daily", "schedule in UTC"),
    ]


@pytest.mark.counts_rows
def test_a_persons_lists_cost_no_more_as_any_history_grows(stage, vic, clock, monkeypatch):
    monkeypatch.setattr(search, "MAX_EXECUTIONS", 200)
    sam = person(stage, "sam", jobs=["report", "invoice"])
    reads = [
        (executions.page, sam, Paging(1, 5, 20), filters.Executions(status=status))
        for status in (None, Status.CANCELLED, Status.FAILED, filters.ANY_FAILURE)
    ]
    reads += [
        (approvals.pending, sam, Paging(1, 5)),
        (executions.page, sam, Paging(1, 5), filters.Executions(grep="x")),
    ]
    costs = []
    for count in 300, 3000:
        for name in "report", "reports-secret":
            multiply(stage, stage.cancel(stage.run(name)), count)
            clock.advance("1s")
        costs.append([work_of(stage, *read)[1] for read in reads])
    assert [late for early, late in zip(*costs, strict=True) if late > early * 2 + 20] == []
