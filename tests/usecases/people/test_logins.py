import asyncio
import hashlib
import re
from contextlib import suppress
from datetime import timedelta
from functools import partial

import pytest

from oncegate.domain.access.grants import Role
from oncegate.domain.access.principals import Origin
from oncegate.domain.errors import (
    Invalid,
    InvalidCredentials,
    InvalidToken,
    RateLimited,
    Unauthenticated,
)
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.usecases.access import authentication
from oncegate.usecases.people import logins, passwords, users
from oncegate.usecases.people.passwords import Guess
from tests.support.driver import HERE
from tests.support.logins import PASSWORD, WatchedPasswords
from tests.support.races import at_once
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

NEW = "another fine password"
IMPOSSIBLE = ["", "short", "x" * 200, PASSWORD + "\0", "\ud800" * 12]


class Desk:
    def __init__(self, runtime):
        self.runtime, self.passwords = runtime, WatchedPasswords(runtime.passwords)

    @property
    def verifier(self):
        return replace(self.runtime.verifier, passwords=self.passwords, offload=asyncio.to_thread)

    def count(self, name="ada", address=HERE.address, role=Role.ADMIN):
        """Make a wrong guess."""
        guess = Guess.at_login(role, name, Secret("not the password"), Origin(address))
        with suppress(InvalidCredentials):
            asyncio.run(self.runtime.verifier.prove(guess, None))

    def admin(self, name="ada", password=PASSWORD, address=HERE.address):
        origin = Origin(address, HERE.request_id)
        return asyncio.run(logins.admin(self.verifier, name, Secret(password), origin))

    def buyer(self, device, name="bea", password=PASSWORD, versions=("1.0",), **wrong):
        secret = Secret(wrong.get("secret", device.secret))
        device_login = logins.DeviceLogin(wrong.get("id", device.id), secret, *versions)
        return asyncio.run(logins.buyer(self.verifier, name, Secret(password), HERE, device_login))

    def change(self, caller, current=PASSWORD, new=NEW):
        asyncio.run(logins.change_password(self.verifier, caller, Secret(current), Secret(new)))

    def admitted(self, login, origin=HERE):
        return self.runtime.store.read(authentication.admit_admin, login.secret, origin)

    def admitted_device(self, login):
        return self.runtime.store.read(authentication.admit_device, login.secret, None, HERE)[0]

    def guess(self, times, name="ada", **where):
        for _ in range(times):
            self.count(name, **where)


@pytest.fixture
def desk(runtime, gate):
    gate.users.create("ada", role="admin", password=PASSWORD)
    gate.users.create("bea", role="buyer", password=PASSWORD)
    return Desk(runtime)


@pytest.fixture
def phone(gate):
    return gate.devices.issue("phone", kind="paired")


def test_a_session_lasts_eight_hours_and_is_audited(desk, gate, clock):
    login = desk.admin("  ADA ")
    assert re.fullmatch(r"[\w-]{43}", login.secret.value)
    assert (login.username, login.expires_at) == ("ada", clock.now + timedelta(hours=8))
    event = gate.audit.list()[0]
    assert (event.action, event.actor, event.target) == ("user.login", "admin:ada", "ada")
    assert (event.address, event.request_id) == (HERE.address, HERE.request_id)
    clock.advance("7h59m59s")
    assert desk.admitted(login).username == "ada"
    clock.advance("1s")
    with refused(Unauthenticated):
        desk.admitted(login)


def test_a_session_notes_its_address_and_browser(desk, driver):
    login = asyncio.run(
        logins.admin(desk.verifier, "ada", Secret(PASSWORD), HERE, None, "Fire\nfox")
    )
    session = driver.read(lambda tx: tx.sessions.get(login.secret.sha256))
    assert (session.address, session.user_agent) == (HERE.address, "Firefox")


def test_a_buyer_gets_no_session_however_they_were_proven(driver):
    with refused(InvalidCredentials):
        driver.write(logins.open_session, driver.user("bea", Role.BUYER), HERE)


def test_every_failed_admin_login_costs_one_bcrypt_and_reads_alike(desk, gate):
    gate.users.create("dora", role="admin", password=PASSWORD)
    gate.users.disable("dora")
    events = gate.audit.list()
    names = ["nobody", "bea", "dora", "", "a" * 5000, "ada\0", "\ud800"]
    cases = [(name, PASSWORD) for name in names]
    cases += [(name, wrong) for name in ("ada", "nobody") for wrong in [NEW, *IMPOSSIBLE]]
    for done, (name, password) in enumerate(cases, 1):
        with refused(InvalidCredentials):
            desk.admin(name, password, f"192.0.2.{done}")
        assert desk.passwords.verified == done
    assert gate.audit.list() == events


def test_a_password_is_not_cut_to_what_bcrypt_reads(desk, gate):
    gate.users.set_password("ada", "xy" * 36)
    with refused(InvalidCredentials):
        desk.admin(password="xy" * 36 + "x")
    assert desk.admin(password="xy" * 36).username == "ada"


def test_the_stand_in_for_an_impossible_password_opens_nothing(desk, gate):
    gate.users.set_password("ada", passwords._STAND_IN.value)
    with refused(InvalidCredentials):
        desk.admin(password="")


def test_a_password_of_73_bytes_is_refused_when_set(desk, gate):
    with pytest.raises(Invalid, match="room for 72 English letters"):
        gate.users.set_password("ada", "x" * 71 + "é")


def test_the_eleventh_attempt_waits_for_the_window_and_costs_no_bcrypt(desk, clock):
    for n in range(10):
        desk.count(f"user{n}")
    clock.advance("4m59s")
    with refused(RateLimited, "Too many requests; try again in 1 s."):
        desk.admin()
    assert desk.passwords.verified == 0
    assert desk.admin(address="192.0.2.8")
    clock.advance("1s")
    assert desk.admin()


@pytest.mark.parametrize(
    ("first", "same", "other"),
    [
        ("2001:db8:0:0::1", "2001:db8:0:0:ffff::2", "2001:db8:0:1::1"),
        ("192.0.2.1", "::ffff:192.0.2.1", "::ffff:192.0.2.2"),
        (None, None, "127.0.0.1"),
    ],
)
def test_what_counts_as_one_address(desk, first, same, other):
    desk.guess(10, address=first)
    desk.count("eve", other)
    with pytest.raises(RateLimited):
        desk.count("eve", same)


def test_a_success_clears_its_address_but_not_another_name(desk):
    desk.guess(9, "root")
    desk.admin()
    desk.count("ROOT ")
    with pytest.raises(RateLimited):
        desk.count("root")
    desk.guess(8, "eve")
    desk.count("root", "192.0.2.8")


def test_a_success_clears_its_own_name(desk, phone):
    desk.guess(9)
    desk.admin()
    desk.guess(10)
    desk.guess(9, "bea", role=Role.BUYER)  # and the two logins are counted apart
    desk.buyer(phone)
    desk.guess(10, "bea", role=Role.BUYER)
    with pytest.raises(RateLimited):
        desk.buyer(phone)


def test_a_buyers_password_at_the_console_clears_no_count(desk):
    desk.guess(9, "bea")
    with refused(InvalidCredentials):
        desk.admin("bea")
    with pytest.raises(RateLimited):
        desk.count("bea")


@pytest.mark.parametrize(("typed", "counted"), [(" ADA ", b"ada"), ("a\0", b""), ("a" * 101, b"")])
def test_the_throttle_keeps_only_a_digest_of_a_name_and_one_for_all_impossible_ones(typed, counted):
    guess, source = Guess.at_login(Role.ADMIN, typed, Secret(""), HERE), "login:admin:192.0.2.7"
    assert guess.counted_as == (source, f"{source}:{hashlib.sha256(counted).hexdigest()}")


USER_CHANGES = {
    "disabled": lambda gate, name: gate.users.disable(name),
    "disabled and enabled": lambda gate, name: (gate.users.disable(name), gate.users.enable(name)),
    "same password set": lambda gate, name: gate.users.set_password(name, PASSWORD),
}
DEVICE_CHANGES = {
    "revoked": lambda gate, key: gate.devices.revoke(key),
    "unbound": lambda gate, key: gate.devices.unbind(key),
    "disabled and enabled": lambda gate, key: (gate.devices.disable(key), gate.devices.enable(key)),
}


@pytest.mark.parametrize("change", USER_CHANGES.values(), ids=USER_CHANGES)
def test_a_change_of_user_ends_logins_and_those_under_way(desk, gate, phone, change):
    session, access = desk.admin(), desk.buyer(phone)
    desk.passwords.meanwhile = lambda: change(gate, "ada")
    with refused(InvalidCredentials):
        desk.admin()
    desk.passwords.meanwhile = lambda: change(gate, "bea")
    with refused(InvalidCredentials):
        desk.buyer(phone)
    desk.passwords.meanwhile = lambda: None
    gate.users.enable("ada"), gate.users.enable("bea")
    assert desk.admitted(desk.admin())
    assert desk.admitted_device(desk.buyer(phone))
    with refused(Unauthenticated):
        desk.admitted(session)
    with refused(InvalidToken):
        desk.admitted_device(access)


@pytest.mark.parametrize("change", DEVICE_CHANGES.values(), ids=DEVICE_CHANGES)
def test_a_change_of_device_ends_logins_and_those_under_way(desk, gate, phone, change):
    access = desk.buyer(phone)
    desk.passwords.meanwhile = lambda: change(gate, phone.id)
    with refused(InvalidCredentials):
        desk.buyer(phone)
    with refused(InvalidToken):
        desk.admitted_device(access)


def test_binding_the_same_buyer_again_revives_no_token(desk, gate, phone):
    old = desk.buyer(phone)
    gate.devices.unbind(phone.id)
    assert desk.admitted_device(desk.buyer(phone)).username == "bea"
    with refused(InvalidToken):
        desk.admitted_device(old)


def test_logout_ends_one_session_and_is_audited_once(desk, runtime, gate):
    leaving, staying = desk.admin(), desk.admin()
    caller = desk.admitted(leaving)
    runtime.store.write(logins.logout, caller)
    runtime.store.write(logins.logout, caller)
    with refused(Unauthenticated):
        desk.admitted(leaving)
    assert desk.admitted(staying)
    events = [(event.action, event.actor, event.target) for event in gate.audit.list(limit=2)]
    assert events == [("user.logout", "admin:ada", "ada"), ("user.login", "admin:ada", "ada")]


def test_a_new_password_ends_every_session(desk, gate):
    sessions = desk.admin(), desk.admin()
    desk.change(desk.admitted(sessions[0]))
    event = gate.audit.list()[0]
    assert (event.action, event.actor) == ("user.set_password", "admin:ada")
    for session in sessions:
        with refused(Unauthenticated):
            desk.admitted(session)
    with refused(InvalidCredentials):
        desk.admin()
    assert desk.admin(password=NEW)


def test_guessing_the_current_password_is_throttled_from_any_address(desk, gate):
    login = desk.admin()
    for n in range(10):
        with refused(InvalidCredentials, "The current password is wrong."):
            desk.change(desk.admitted(login, Origin(f"192.0.2.{n}")), current=NEW)
    with pytest.raises(RateLimited):
        desk.change(desk.admitted(login))
    gate.users.create("al", role="admin", password=PASSWORD)
    desk.change(desk.admitted(desk.admin("al")))


def test_a_weak_new_password_is_refused_and_uses_up_no_attempts(desk):
    login = desk.admin()
    for _ in range(11):
        with refused(Invalid, "That password is among the common ones; choose another."):
            desk.change(desk.admitted(login), new="password1234")
    assert desk.admin()


def test_a_new_password_is_neither_the_old_one_nor_made_of_the_accounts_names(desk):
    caller = desk.admitted(desk.admin())
    with refused(Invalid, "The new password is the same as the old one."):
        desk.change(caller, new=PASSWORD)
    said = "That password is made of names that belong to this account; choose another."
    with refused(Invalid, said):
        desk.change(caller, new="Ada-Default-Oncegate 2027")


@pytest.mark.parametrize(
    ("password", "built"),
    [("ADAM+ada 1", True), ("a.b!", True), ("ada sings", False), ("axb", False), ("8-1-5", False)],
)
def test_a_password_is_built_from_names_if_it_has_no_other_letters(password, built):
    assert passwords.is_built_from(Secret(password), ["Ada", "adam", "a.b"]) is built


def test_a_reset_is_not_overwritten_by_the_session_that_it_ended(desk, gate):
    caller = desk.admitted(desk.admin())
    desk.passwords.meanwhile = lambda: gate.users.set_password("ada", "set by the operator")
    with refused(Unauthenticated):
        desk.change(caller)
    desk.passwords.meanwhile = lambda: None
    assert desk.admin(password="set by the operator")


def test_the_first_buyer_binds_the_device_for_an_hour_of_access(desk, gate, phone, clock):
    login = desk.buyer(phone, "BEA", versions=(" 2.1 ", " 14 "))
    assert (login.username, login.expires_at) == ("bea", clock.now + timedelta(hours=1))
    [device], event = gate.devices.list(), gate.audit.list()[0]
    assert (device.username, device.app_version, device.android_version) == ("bea", "2.1", "14")
    assert device.last_seen_at == clock.now
    assert (event.action, event.actor) == ("device.bind", f"device:{phone.id}")
    assert (event.before["username"], event.after["username"]) == (None, "bea")
    assert event.address == HERE.address
    clock.advance("59m59s")
    later = desk.buyer(phone)
    assert gate.audit.list()[0].action == "device.login"
    assert gate.devices.list()[0].android_version is None
    assert desk.admitted_device(login).device_id == phone.id
    clock.advance("1s")
    assert desk.admitted_device(later)
    with refused(InvalidToken):
        desk.admitted_device(login)


def test_every_failed_buyer_login_costs_one_bcrypt_and_binds_nothing(
    desk, runtime, gate, driver, phone, clock
):
    direct = gate.devices.issue("till")
    off, gone, taken = (gate.devices.issue(name, kind="paired") for name in "abc")
    gate.devices.disable(off.id), gate.devices.revoke(gone.id)
    for name in ("bob", "dora"):
        gate.users.create(name, role="buyer", password=PASSWORD)
    gate.users.disable("dora")
    hashed = users.hash_password(runtime.passwords, Secret(PASSWORD))
    runtime.store.write(users.create, driver.abroad.local_caller, "finn", Role.BUYER, (), hashed)
    desk.buyer(taken, "bob")
    before = gate.devices.list()
    cases = [partial(desk.buyer, device) for device in (direct, off, gone, taken)]
    cases += [partial(desk.buyer, phone, name) for name in ("nobody", "ada", "dora", "finn", "\0")]
    cases += [partial(desk.buyer, phone, password=wrong) for wrong in [NEW, *IMPOSSIBLE]]
    cases += [partial(desk.buyer, phone, secret=wrong) for wrong in ("", off.secret, "\ud800")]
    cases += [partial(desk.buyer, phone, id=wrong) for wrong in ("\0", off.id, phone.id.upper())]
    # Were a device refused only by the write, its time would show that the password was right.
    store, desk.runtime.store = (
        runtime.store,
        type("ReadOnly", (), {"read_async": runtime.store.read_async})(),
    )
    try:
        for done, case in enumerate(cases, 2):
            clock.advance("5m")
            with refused(InvalidCredentials):
                case()
            assert desk.passwords.verified == done
    finally:
        runtime.store = store
    assert gate.devices.list() == before


@pytest.mark.parametrize(
    ("versions", "field"),
    [(("",), "appVersion"), (("1" * 101,), "appVersion"), (("1", "a\nb"), "androidVersion")],
)
def test_versions_are_short_text(versions, field):
    with refused(Invalid, f"{field} must be 1 to 100 printable characters."):
        logins.DeviceLogin("id", Secret("secret"), *versions)


def test_of_two_racing_buyers_exactly_one_wins(desk, gate, phone):
    gate.users.create("bob", role="buyer", password=PASSWORD)
    desk.passwords.hold_until(2)  # both have seen the device free
    results = at_once(*(partial(desk.buyer, phone, name) for name in ("bea", "bob")))
    [winner] = [each for each in results if not isinstance(each, InvalidCredentials)]
    assert gate.devices.list()[0].username == desk.admitted_device(winner).username
    assert [event.action for event in gate.audit.list()].count("device.bind") == 1
