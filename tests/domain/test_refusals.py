"""A refusal that a person meets in the console needs a code, by which it is translated."""

import ast

from oncegate.domain import errors
from tests.support.messages import ROOT

BEHIND_FORMS = """
entrypoints/http/console/*.py domain/filters.py domain/paging.py domain/durations.py
domain/access/authorization.py domain/access/grants.py domain/people/second_factors.py
domain/runs/executions.py domain/runs/idempotency.py domain/runs/later.py
domain/workflows/resumes.py
usecases/access/granted_jobs.py usecases/alerts/*.py usecases/people/logins.py
usecases/people/passwords.py usecases/people/sessions.py usecases/queue/*.py
usecases/runs/approvals.py usecases/runs/executions.py usecases/runs/triggers.py
usecases/workflows/*.py
"""


def bare_refusals(source):
    """The lines on which an error is made from a literal text."""
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call)
        and hasattr(errors, getattr(node.func, "id", ""))
        and node.func.id != "message"
        and any(isinstance(each, ast.Constant | ast.JoinedStr) for each in node.args)
    ]


def test_the_code_behind_the_consoles_forms_refuses_only_with_messages():
    assert bare_refusals('raise Invalid(f"No {x}.")') == [1]
    for pattern in BEHIND_FORMS.split():
        found = {path.name: bare_refusals(path.read_text("utf-8")) for path in ROOT.glob(pattern)}
        assert found, pattern
        assert not any(found.values()), found


def test_only_a_misconfiguration_has_the_code_of_an_internal_error():
    kinds = [each for each in vars(errors).values() if isinstance(each, type)]
    internal = {each for each in kinds if each.code == "internal_error"}
    assert internal == {errors.OncegateError, errors.Misconfigured}
