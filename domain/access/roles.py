"""The role that each user has."""

from enum import StrEnum

from oncegate.domain.names import name_key as name_key


class Role(StrEnum):
    ADMIN = "admin"
    OPERATOR = "operator"
    VIEWER = "viewer"
    BUYER = "buyer"

    @property
    def uses_console(self) -> bool:
        return self is not Role.BUYER

    @property
    def takes_grant(self) -> bool:
        return self in (Role.OPERATOR, Role.VIEWER)
