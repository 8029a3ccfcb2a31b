import pytest

from oncegate.domain.errors import Invalid
from oncegate.domain.jobs import targets
from oncegate.domain.jobs.receivers import Webhook
from oncegate.domain.jobs.targets import Command, FromEnv, Http, Python
from oncegate.domain.secret import Secret
from tests.support.refusals import refused

URL = Secret("https://example.invalid")


@pytest.mark.parametrize("command", ["", " ", (), ("", "argument")])
def test_a_command_names_a_program(command):
    with refused(Invalid, "A command must not be empty."):
        Command(command, "/")


@pytest.mark.parametrize("command", [" ls", ("ls",), ("ls", "")])
def test_a_command_is_kept_as_written(command):
    assert Command(command, "/").command == command


@pytest.mark.parametrize("name", ["shop", "shop:", ":report", "shop:a:b", "shop/tasks.py:report"])
def test_a_python_job_names_a_module_and_a_function(name):
    assert Python("shop.tasks:Reports.daily", "/")
    with refused(Invalid, "A Python job is named as module:function, like shop.tasks:report."):
        Python(name, "/")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://user:p@ss@example.invalid:8443/hook?key=1", "https://example.invalid:8443"),
        ("http://[::1]:1/hook", "http://[::1]:1"),
    ],
)
def test_only_the_origin_of_a_url_is_shown(url, shown):
    assert targets.origin(Secret(url)) == shown


@pytest.mark.parametrize(
    "url", ["ftp://example.invalid", "http://", "http://a:0", "http://a:port", "http://a/\r\nb"]
)
def test_a_wrong_url_is_refused_without_being_repeated(url):
    for make in (Http, lambda url: Webhook(url, "SECRET")):
        with refused(Invalid, "A URL must start with http:// or https:// and name a host."):
            make(Secret(url))


def test_a_header_cannot_start_another():
    assert targets.header("X-Key") == "X-Key"
    assert targets.header_value(Secret(" a b ")) == Secret("a b")
    with refused(Invalid, "A header's name is letters, digits and '-', with no space or colon."):
        targets.header("X-Key: a")
    with refused(Invalid, "A header's value is one line of printable ASCII."):
        targets.header_value(Secret("a\r\nHost: b"))


def test_a_header_is_given_once():
    assert Http(URL, headers={"X-Key": Secret("a"), "X-Other": FromEnv("KEY")})
    with refused(Invalid, "Two headers differ only in letter case."):
        Http(URL, headers={"X-Key": Secret("a"), "x-key": Secret("b")})


@pytest.mark.parametrize("name", ["", "1A", "A=b", "sk-test-value"])
def test_a_wrong_variable_is_refused_without_being_repeated(name):
    with refused(Invalid, "A variable's name is a letter or _, then letters, digits or _."):
        FromEnv(name)


@pytest.mark.parametrize(
    ("name", "secret"),
    [
        *((name, True) for name in ("PGPASSWORD", "api_key", "SHOP_AUTH", "DATABASE_URL")),
        *(
            (name, False)
            for name in ("REGION", "PWD", "TOKEN_FILE", "KEYBOARD", "AUTHOR", "BYPASS")
        ),
    ],
)
def test_a_readable_variable_that_looks_like_a_secret_is_remarked_on(name, secret):
    for target in (Command("ls", "/", {"A": FromEnv(name)}), Http(URL, body=FromEnv(name))):
        found = list(targets.remarks(target, lambda _: True))
        assert [name in remark for remark in found] == [True] * secret


def test_a_missing_folder_and_a_bash_redirection_are_remarked_on():
    redirection, folder = targets.remarks(Command("dump &> log", "/gone"), lambda _: False)
    assert "/bin/bash" in redirection
    assert "'/gone'" in folder
    assert not list(targets.remarks(Command("dump &> log", "/", shell="/bin/bash"), lambda _: True))
