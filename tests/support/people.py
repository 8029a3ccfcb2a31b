"""People who are signed in."""

from oncegate.domain.access.grants import Role
from oncegate.usecases.access import authentication
from oncegate.usecases.people import users
from tests.support.driver import HERE


def person(driver, name, role=Role.OPERATOR, can=(), **access):
    """By default an operator of every job."""
    if role.takes_grant and not access.keys() & {"jobs", "groups"}:
        access["all_jobs"] = True
    spec = users.UserSpec(**access)
    user = driver.write(users.create, driver.local_caller, name, role, can, "not a real hash", spec)
    return driver.read(authentication.admit_admin, driver.session(user), HERE)


def change(driver, name, **access):
    return driver.write(users.update, driver.local_caller, name, users.UserSpec(**access))
