"""People who are signed in."""

from oncegate.domain.access.roles import Role
from oncegate.usecases.access import authentication
from oncegate.usecases.people import users
from tests.support.stage import HERE


def person(stage, name, role=Role.OPERATOR, can=(), **access):
    """By default an operator of every job."""
    if role.takes_grant and not access.keys() & {"jobs", "groups"}:
        access["all_jobs"] = True
    spec = users.UserSpec(**access)
    user = stage.write(users.create, stage.local_caller, name, role, can, "not a real hash", spec)
    return stage.read(authentication.admit_admin, stage.session(user), HERE)


def change(stage, name, **access):
    return stage.write(users.update, stage.local_caller, name, users.UserSpec(**access))
