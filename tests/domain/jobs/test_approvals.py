import pytest

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.approvals import Approval, comment_line, denial
from tests.support.refusals import english, refused


def test_an_approval_needs_an_approver():
    with refused(Invalid, "An approval needs at least one user or team in 'by'."):
        Approval(())


@pytest.mark.parametrize(
    ("user", "teams", "named"),
    [
        ("ADA", [], True),
        ("sam", ["dev", "Sre"], True),
        ("sam", ["dev", "ada"], False),
        ("sre", [], False),
        pytest.param("team:sre", [], False, id="an older account that is named like a team"),
    ],
)
def test_users_and_teams_are_named_apart(user, teams, named):
    assert Approval(("Ada", "Team: SRE")).names(user, teams) is named


@pytest.mark.parametrize(
    ("text", "line"), [(None, None), (" \n", None), (" a\r\n b ", "a b"), ("x" * 500, "x" * 500)]
)
def test_a_comment_is_one_line_or_nothing(text, line):
    assert comment_line(text) == line


@pytest.mark.parametrize("text", ["x" * 501, "a\0b", "\udce9"])
def test_a_comment_is_short_and_printable(text):
    with refused(Invalid, "A comment can have at most 500 characters, and all must be printable."):
        comment_line(text)


def test_a_denial_says_who_and_why():
    assert english(denial("ada", None)) == "Denied by ada."
    assert english(denial("ada", "Too late.")) == "Denied by ada: Too late."
