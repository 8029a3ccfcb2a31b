import asyncio
from datetime import timedelta

import pytest

from oncegate.adapters.keyring import PepperKeyring
from oncegate.domain.access.authorization import Action
from oncegate.domain.access.devices import DeviceKind
from oncegate.domain.access.grants import Grant, Permission, Role
from oncegate.domain.access.principals import (
    AdminPrincipal,
    DevicePrincipal,
    HookPrincipal,
    Origin,
    ServicePrincipal,
)
from oncegate.domain.access.tokens import Limits, Meter, format_token
from oncegate.domain.access.trusts import TrustToken
from oncegate.domain.errors import (
    Conflict,
    Forbidden,
    InsufficientScope,
    InvalidCredentials,
    InvalidToken,
    NotFound,
    Unauthenticated,
)
from oncegate.domain.runs.causes import Cause
from oncegate.domain.secret import Secret
from oncegate.domain.values import replace
from oncegate.ports.limiter import Quota
from oncegate.usecases.access import authentication, tokens
from oncegate.usecases.access.authorization import authorize, lock_device
from oncegate.usecases.jobs import start_rights
from oncegate.usecases.people import logins, users
from oncegate.usecases.runs import evidence
from oncegate.usecases.workers import devices
from tests.support.driver import HERE, SCOPES
from tests.support.refusals import refused

pytestmark = pytest.mark.both_databases

DEFAULT_GROUP = Grant(groups=frozenset({"default"}))
NOBODY = "00000000-0000-4000-8000-000000000000"
INSTANT = timedelta(milliseconds=1)


class TestServiceDoor:
    def test_the_token_alone_says_who_is_calling(self, driver):
        issued = driver.abroad.token(limits=Limits(read=5))
        caller = driver.admit(issued.secret)
        terms = frozenset(SCOPES), DEFAULT_GROUP, Limits(read=5)
        assert caller == ServicePrincipal("other", "ci", issued.token.key_id, *terms, HERE)
        assert driver.read(authentication.refresh, caller) == caller

    def test_every_wrong_token_gets_the_same_refusal(self, driver, clock):
        good = driver.token().secret.value
        expired, revoked = driver.token(lifetime=timedelta(hours=1)), driver.token()
        driver.revoke(revoked.token.key_id)
        clock.advance("1h")
        wrong_hash, unknown = good[:27] + "A" * 43, format_token(bytes(48))[1].value
        texts = "", "fja_", f"{good} ", good[:-1] + "\xe9", wrong_hash, unknown
        for secret in (*map(Secret, texts), expired.secret, revoked.secret):
            with refused(InvalidToken):
                driver.admit(secret)

    def test_the_database_is_of_no_use_without_the_pepper(self, driver):
        stranger = PepperKeyring(lambda: [Secret("another test pepper, of enough length")])
        with refused(InvalidToken):
            driver.read(authentication.admit_service, stranger, driver.token().secret, HERE)

    def test_a_token_works_to_its_last_millisecond(self, driver, clock):
        issued = driver.token()
        clock.now = issued.token.expires_at - INSTANT
        caller = driver.admit(issued.secret)
        clock.now += INSTANT
        with refused(InvalidToken):
            driver.read(authentication.refresh, caller)

    def test_setting_the_clock_back_does_not_undo_a_revocation(self, driver, clock):
        issued = driver.token()
        clock.advance("1h")
        driver.revoke(issued.token.key_id)
        clock.now -= timedelta(minutes=30)
        with refused(InvalidToken):
            driver.admit(issued.secret)

    def test_a_token_with_addresses_works_only_from_them(self, driver):
        secret = driver.token(networks=["192.0.2.0/24"]).secret
        assert driver.admit(secret).origin == HERE
        for address in ("198.51.100.7", None):
            with refused(InvalidToken):
                driver.admit(secret, Origin(address))

    def test_a_request_that_waited_has_only_the_scopes_that_are_left(self, driver):
        caller = driver.service()
        driver.amend(caller.key_id, scopes=["jobs:read"])
        present = driver.read(authentication.refresh, caller)
        present.require("jobs:read")
        with refused(InsufficientScope, "The token lacks the scope 'jobs:trigger'."):
            present.require("jobs:trigger")

    def test_a_token_that_a_restore_took_away_is_refused_and_leaves_no_trace(self, driver):
        caller = replace(driver.service(), key_id="A" * 22)
        with refused(InvalidToken):
            driver.read(authentication.refresh, caller)
        assert driver.write(authentication.record_token_use, caller.key_id) is None
        assert driver.write(authentication.record_device_use, NOBODY) is None

    def test_each_key_id_has_its_own_limits_or_else_the_gates(self, driver):
        caller = driver.service(limits=Limits(trigger=3))
        assert [authentication.quota(caller, meter, driver.policy) for meter in Meter] == [
            Quota(f"read:{caller.key_id}", 120, 60),
            Quota(f"trigger:{caller.key_id}", 3, 60),
            Quota(f"host:{caller.key_id}", 600, 60),
        ]

    def test_last_use_is_written_alone_and_at_most_once_a_minute(self, driver, runtime, clock):
        issued, first = driver.token(), clock.now

        def use():
            news = driver.read(authentication.admit_service, runtime.keyring, issued.secret, HERE)[
                1
            ]
            driver.write(authentication.record_token_use, issued.token.key_id)
            return news, driver.read(lambda tx: tx.tokens.get(issued.token.key_id))

        assert use() == (True, replace(issued.token, last_used_at=first))
        clock.advance("59s")
        assert use() == (False, replace(issued.token, last_used_at=first))
        clock.advance("1s")
        assert use() == (True, replace(issued.token, last_used_at=clock.now))


class TestExchangedToken:
    SECRET = Secret("a token that a trust gave out")

    @pytest.fixture
    def trust(self, driver, gate, clock):
        terms = {"scopes": SCOPES, "groups": "default", "allow_ips": "192.0.2.7", "read_limit": 5}
        trust = gate.trusts.create("ci", issuer="http://127.0.0.1:1", claims={"sub": "me"}, **terms)
        token = TrustToken(self.SECRET.sha256, trust.id, clock.now + timedelta(minutes=15))
        driver.write(lambda tx: tx.trust_tokens.add(token))
        return trust

    def test_it_has_the_terms_of_its_trust(self, driver, runtime, trust):
        terms = frozenset(SCOPES), DEFAULT_GROUP, Limits(read=5), HERE
        caller = ServicePrincipal(
            "default", "ci", trust.id, *terms, cause=Cause.TRUST, exchanged=self.SECRET.sha256
        )
        admitted = driver.read(authentication.admit_service, runtime.keyring, self.SECRET, HERE)
        assert admitted == (caller, False)
        assert driver.read(authentication.refresh, caller) == caller
        with refused(InvalidToken):
            driver.admit(self.SECRET, Origin("198.51.100.7"))

    def test_it_works_to_its_last_millisecond(self, driver, clock, trust):
        clock.now += timedelta(minutes=15) - INSTANT
        caller = driver.admit(self.SECRET)
        clock.now += INSTANT
        with refused(InvalidToken):
            driver.read(authentication.refresh, caller)

    def test_its_trust_counts_among_a_jobs_starters_until_it_is_revoked(self, driver, gate, trust):
        driver.job()
        starter = start_rights.StartRight("trust", "ci", "group default", trust.id)
        assert driver.read(start_rights.of_job, driver.local_caller, "report") == [starter]
        gate.trusts.revoke("ci")
        assert driver.read(start_rights.of_job, driver.local_caller, "report") == []

    def test_it_is_revoked_only_with_its_trust(self, driver, gate, runtime, trust):
        with refused(Conflict, "A trust issued this token; revoke the trust to end it."):
            driver.write(tokens.revoke_leaked, driver.local_caller, runtime.keyring, self.SECRET)
        gate.trusts.revoke("ci")
        with refused(InvalidToken):
            driver.admit(self.SECRET)


def test_a_delivery_is_refused_once_its_hook_is_revoked_or_gone(driver, gate):
    gate.hooks.create("shop", provider="github")
    hook = driver.read(lambda tx: tx.hooks.named("default", "shop"))
    caller = HookPrincipal("default", hook.id, "shop", "github", hook.generation, HERE)
    assert driver.read(authentication.refresh, caller) == caller
    with refused(InvalidCredentials):
        driver.read(authentication.refresh, replace(caller, hook_id="A" * 22))
    gate.hooks.revoke("shop")
    with refused(InvalidCredentials):
        driver.read(authentication.refresh, caller)


class TestAdminDoor:
    def test_the_session_alone_says_who_is_calling(self, driver):
        session = driver.session(driver.abroad.user(can=["tokens:read"]))
        assert driver.read(authentication.admit_admin, session, HERE) == AdminPrincipal(
            "other", "ada", frozenset({Permission.TOKENS_READ}), session.sha256, HERE
        )

    def test_a_session_lasts_eight_hours(self, driver, clock):
        admin = driver.admin()
        clock.now += timedelta(hours=8) - INSTANT
        driver.read(authentication.refresh, admin)
        clock.now += INSTANT
        with refused(Unauthenticated):
            driver.read(authentication.refresh, admin)

    def test_only_an_admins_session_opens_it(self, driver):
        buyers = driver.session(driver.user(role=Role.BUYER))
        for secret in (buyers, Secret(""), driver.token().secret, driver.device()[1]):
            with refused(Unauthenticated):
                driver.read(authentication.admit_admin, secret, HERE)

    def test_a_login_ends_the_session_that_the_browser_had_and_no_other(
        self, driver, gate, runtime
    ):
        gate.users.create("ada", role="admin", password="a long test password")
        password = Secret("a long test password")

        def log_in(*replaced):
            return asyncio.run(logins.admin(runtime.verifier, "ada", password, HERE, *replaced))

        replaced, elsewhere = log_in().secret, log_in().secret
        for session in (log_in(replaced).secret, elsewhere):
            assert driver.read(authentication.admit_admin, session, HERE).username == "ada"
        with refused(Unauthenticated):
            driver.read(authentication.admit_admin, replaced, HERE)

    def test_a_permission_is_read_afresh(self, driver):
        admin = driver.admin(can=["tokens:read"])
        driver.write(users.set_permissions, driver.local_caller, "ada", ["tokens:create"])
        driver.read(authorize, admin, Action.CREATE_TOKENS)
        with refused(Forbidden, "You lack the permission 'tokens:read'."):
            driver.read(authorize, admin, Action.READ_TOKENS)


class TestDeviceDoor:
    @pytest.fixture
    def admit(self, driver):
        return lambda secret, named=None: driver.read(
            authentication.admit_device, secret, named, HERE
        )[0]

    @pytest.fixture
    def paired(self, driver):
        device, secret = driver.device(DeviceKind.PAIRED)
        buyer = driver.user("bo", Role.BUYER)
        return device, secret, buyer, driver.access_token(device, buyer)

    def test_a_direct_device_needs_its_own_id_and_secret(self, driver, admit):
        (device, secret), (other, _) = driver.abroad.device(), driver.device()
        caller = admit(secret, device.id)
        facts = "other", device.id, "till", None, DEFAULT_GROUP, secret.sha256, HERE
        assert caller == driver.read(authentication.refresh, caller) == DevicePrincipal(*facts)
        for named in (None, "", other.id, NOBODY, device.id.upper(), f"{device.id} ", "\udce9"):
            with refused(InvalidToken):
                admit(secret, named)
        others = driver.token().secret, driver.session(driver.user())
        for wrong in (Secret(secret.value.upper()), Secret(""), Secret("\udce9"), *others):
            with refused(InvalidToken):
                admit(wrong, device.id)

    @pytest.mark.parametrize("end", [devices.disable, devices.revoke])
    def test_a_direct_device_is_out_at_once(self, driver, admit, end):
        device, secret = driver.device()
        caller = admit(secret, device.id)
        driver.write(end, driver.local_caller, device.id)
        with refused(InvalidToken):
            driver.read(authentication.refresh, caller)

    def test_a_write_is_judged_once_it_has_the_devices_lock(self, driver, admit):
        device, secret = driver.device()

        def revoke(tx, device_id):
            devices.revoke(tx, driver.local_caller, device_id)

        with refused(InvalidToken):
            driver.write_overtaken("devices.lock", revoke, lock_device, admit(secret, device.id))

    def test_a_paired_device_needs_an_access_token_and_no_other_id(self, driver, admit, paired):
        device, secret, _, access = paired
        facts = "default", device.id, "till", "bo", DEFAULT_GROUP, access.sha256, HERE
        assert admit(access) == admit(access, device.id) == DevicePrincipal(*facts)
        for wrong in ((secret, device.id), (access, driver.device()[0].id), (access, "")):
            with refused(InvalidToken):
                admit(*wrong)

    def test_an_id_that_is_not_even_text_never_reaches_the_store(self, driver, runtime, paired):
        device_login = logins.DeviceLogin("\udce9", paired[1], "1.0")
        with refused(InvalidCredentials):
            asyncio.run(
                logins.buyer(runtime.verifier, "bo", Secret("a test password"), HERE, device_login)
            )
        with refused(NotFound, "There is no evidence with that id."):
            driver.read(evidence.get, driver.local_caller, "\udce9")

    def test_an_access_token_lasts_an_hour(self, admit, paired, clock):
        clock.now += timedelta(hours=1) - INSTANT
        assert admit(paired[-1]).username == "bo"
        clock.now += INSTANT
        with refused(InvalidToken):
            admit(paired[-1])

    def test_an_access_token_ends_with_its_device(self, driver, admit, paired):
        driver.write(devices.revoke, driver.local_caller, paired[0].id)
        with refused(InvalidToken):
            admit(paired[-1])

    def test_an_access_token_that_was_ended_never_comes_back(self, driver, gate, admit, paired):
        device, _, _, access = paired
        for end_and_restore in (
            lambda: (gate.devices.disable(device.id), gate.devices.enable(device.id)),
            lambda: gate.devices.unbind(device.id),
            lambda: (gate.users.disable("bo"), gate.users.enable("bo")),
            lambda: gate.users.set_password("bo", "another test password"),
        ):
            end_and_restore()
            fresh = driver.access_token(device, driver.read(lambda tx: tx.users.named("bo")))
            assert admit(fresh).username == "bo"
            with refused(InvalidToken):
                admit(access)
            access = fresh

    def test_only_a_buyers_access_token_opens_it(self, driver, admit):
        access = driver.access_token(driver.device(DeviceKind.PAIRED)[0], driver.user())
        with refused(InvalidToken):
            admit(access)

    def test_a_sighting_is_written_at_most_once_a_minute(self, driver, clock):
        (device, secret), first = driver.device(), clock.now

        def call():
            news = driver.read(authentication.admit_device, secret, device.id, HERE)[1]
            driver.write(authentication.record_device_use, device.id)
            return news, driver.read(lambda tx: tx.devices.get(device.id))

        assert call() == (True, replace(device, last_seen_at=first))
        clock.advance("59s")
        assert call() == (False, replace(device, last_seen_at=first))
        clock.advance("1s")
        assert call() == (True, replace(device, last_seen_at=clock.now))
