"""What is outside a person's grant does not exist for them."""

import pytest

from oncegate.domain import filters
from oncegate.domain.access.grants import Grant, Role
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
from tests.support.driver import definition
from tests.support.flows import flow, step
from tests.support.people import change, person
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

NEEDS = "needs either jobs and groups, or all jobs."
TAKES_NONE = "takes no jobs or groups; viewers and operators do."
RESERVED = "are reserved for"


@pytest.fixture
def vic(driver):
    driver.apply(
        definition("report"),
        definition("invoice", group="billing"),
        definition("reports-secret", group="secret"),
    )
    driver.abroad.job("report")
    return person(driver, "vic", Role.VIEWER, ["audit:read"], jobs=["report"], groups=["billing"])


def listed(driver, by, status=None, paging=EVERYTHING):
    page = driver.read(executions.page, by, paging, filters.Executions(status=status))
    return [each.id for each in page.records], page.total


def test_lists_pickers_and_suggestions_hold_only_granted_jobs(driver, vic):
    assert driver.read(jobs.names, vic) == ["invoice", "report"]
    assert driver.read(jobs.first_groups, vic, 9) == ["billing", "default"]
    assert driver.read(jobs.first, vic, 9, Grant.of([], ["secret"])).total == 2
    assert driver.read(jobs.page, vic, Paging(size=1)).total == 2
    assert driver.read(jobs.page, vic, Paging(size=1), filters.Jobs("re")).total == 1
    with pytest.raises(JobNotFound) as caught:
        driver.read(jobs.show, vic, "reports-secrets")
    assert "'reports-secret'" not in caught.value.detail


def test_executions_are_paged_counted_and_searched_within_the_grant(driver, vic):
    driver.abroad.cancel(driver.abroad.run())
    names = ["report", "reports-secret", "invoice", "invoice", "reports-secret", "report", "report"]
    ended = [driver.finish(driver.running(name), printed=b"done") for name in names]
    own = [each.id for each in reversed(ended) if "secret" not in each.job_name]
    waiting, _ = driver.run(), driver.run("reports-secret")
    assert listed(driver, vic) == ([waiting.id, *own], 6)
    assert listed(driver, vic, Status.ACCEPTED) == ([waiting.id], 1)
    assert listed(driver, vic, Status.CANCELLED) == ([], 0)
    for number in range(3):
        page = listed(driver, vic, Status.SUCCESS, Paging(number + 1, 2))
        assert page == (own[2 * number : 2 * number + 2], 5)
    done = filters.Executions(grep="done")
    first = driver.read(executions.page, vic, Paging(size=3), done)
    rest = driver.read(executions.page, vic, Paging(after=first.next), done)
    assert [each.id for each in (*first.records, *rest.records)] == own


def test_a_job_outside_the_grant_cannot_be_seen_started_or_asked_for_in_a_list(driver, vic):
    sam = person(driver, "sam", groups=["billing"])
    for ask in (
        lambda: driver.read(jobs.show, sam, "report"),
        lambda: driver.run("report", by=sam),
        lambda: driver.read(granted_jobs.narrowed_grant, sam, "report"),
    ):
        with refused(JobNotFound, "There is no job 'report'."):
            ask()


def test_a_request_for_approval_names_no_step_outside_the_grant(driver, vic):
    driver.job("reports-secret", group="secret", params=(Param("n", ParamType.INTEGER),))
    steps = {"a": step("report"), "b": step("invoice"), "c": step("reports-secret", n=1)}
    driver.apply(flow("close", steps, group="billing", approval=Approval(("vic",))))
    request = driver.read(approvals.request_of, vic, driver.run("close").id)
    assert request.definition.target.steps == steps | {"c": step(MASK)}


def test_a_step_whose_job_does_not_exist_looks_like_one_outside_the_grant(driver, vic):
    driver.apply(flow("close", {"a": step("missing")}, group="billing"))
    for asker, shown in (vic, MASK), (driver.admin(), "missing"):
        assert driver.read(jobs.show, asker, "close")[1].target.steps["a"].job == shown


def test_a_short_id_outside_the_grant_is_like_an_unknown_one(driver, vic):
    refusals = set()
    for short in driver.run("reports-secret").id[-8:], "0123abcd":
        with pytest.raises(ExecutionNotFound) as caught:
            driver.read(executions.detail, vic, short)
        refusals.add(caught.value.detail)
    assert len(refusals) == 1
    own = driver.run()
    assert driver.read(executions.detail, vic, own.id[-8:]).execution.id == own.id


def test_the_audit_log_shows_only_the_events_of_granted_jobs(driver, vic):
    def targets():
        page = driver.read(audit.page, vic, EVERYTHING)
        return sorted(event.target for event in page.records)

    driver.token()
    assert targets() == ["invoice", "report"]
    change(driver, "vic", all_jobs=True)
    assert targets() == ["invoice", "report", "reports-secret"]
    change(driver, "vic", can=[])
    with pytest.raises(Forbidden):
        targets()


def test_a_change_holds_from_the_next_request(driver, vic):
    with pytest.raises(Forbidden):
        driver.run(by=vic)
    change(driver, "vic", role=Role.OPERATOR)
    started = driver.run("invoice", by=vic)
    assert driver.read(jobs.names, vic) == ["invoice", "report"]
    driver.job("invoice", group="secret")
    with pytest.raises(ExecutionNotFound):
        driver.cancel(started, by=vic)
    change(driver, "vic", groups=["secret"], teams=["Team:SRE"])
    assert driver.read(jobs.names, vic) == ["invoice", "reports-secret"]
    action, _, _, before, after = driver.last_event()
    assert (action, before["jobs"], after["jobs"]) == ("user.update", ["report"], [])
    assert after["teams"] == ["sre"]
    assert change(driver, "vic", jobs=["report"]).grant == Grant.of(["report"], [])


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
def test_access_that_makes_no_sense_is_refused(driver, name, role, access, said):
    driver.job()
    with refused(Invalid, said):
        driver.write(
            users.create, driver.local_caller, name, role, [], "x", users.UserSpec(**access)
        )


def test_a_demoted_admin_keeps_neither_every_job_nor_token_permissions_by_omission(driver):
    driver.user(can=["tokens:*"])
    with pytest.raises(Invalid, match="needs either"):
        change(driver, "ada", role=Role.OPERATOR, can=[])
    with refused(Invalid, "Only an admin can hold token permissions."):
        change(driver, "ada", role=Role.OPERATOR, all_jobs=True)
    with refused(Invalid, "A buyer cannot take another role, nor anyone else become a buyer."):
        change(driver, "ada", role=Role.BUYER, can=[])
    assert change(driver, "ada", role=Role.VIEWER, groups=["a"], can=[]).grant == Grant.of([], "a")
    assert change(driver, "ada", role=Role.ADMIN).grant is None


def test_who_lists_exactly_what_can_start_a_job(driver, vic, clock):
    driver.job("invoice", group="billing", schedule="@daily")
    driver.token("expired", groups=["billing"])
    clock.advance("90d")
    ci = driver.token(groups=["billing"]).token
    driver.token("elsewhere"), driver.token("reader", scopes=["jobs:read"], groups=["billing"])
    driver.revoke(driver.token("revoked", jobs=["invoice"]).token.key_id)
    driver.abroad.token(groups=["billing"]), driver.abroad.user("finn")
    driver.user("ada"), driver.user("bo", Role.BUYER), driver.former_admin()
    person(driver, "olga", jobs=["invoice"]), person(driver, "oscar", jobs=["report"])
    assert driver.read(start_rights.of_job, driver.local_caller, "invoice") == [
        start_rights.StartRight("token", "ci", "group billing", ci.key_id),
        start_rights.StartRight("person", "ada", "admin, all jobs"),
        start_rights.StartRight("person", "olga", "operator, job invoice"),
        start_rights.StartRight("schedule", "@daily", "schedule in UTC"),
    ]


@pytest.mark.counts_rows
def test_a_persons_lists_cost_no_more_as_any_history_grows(driver, vic, clock, monkeypatch):
    monkeypatch.setattr(search, "MAX_EXECUTIONS", 200)
    sam = person(driver, "sam", jobs=["report", "invoice"])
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
            multiply(driver, driver.cancel(driver.run(name)), count)
            clock.advance("1s")
        costs.append([work_of(driver, *read)[1] for read in reads])
    assert [late for early, late in zip(*costs, strict=True) if late > early * 2 + 20] == []
