import functools
import sys
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, Optional

import pytest

from oncegate.adapters import jobfile
from oncegate.adapters.calendar import CronCalendar
from oncegate.adapters.jobfile.signatures import definition
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.jobs import Definition
from oncegate.domain.jobs.params import Param, ParamType
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.jobs.targets import Function

STRING, INTEGER, NUMBER, BOOLEAN, DATE, LIST = ParamType
Size = Literal["s", "m"]


def define(function, name="job", **options):
    return definition(name, function, options, CronCalendar())


def refusal(function, name="job", **options):
    with pytest.raises(Invalid) as caught:
        define(function, name, **options)
    return str(caught.value)


def nothing(): ...


async def report(day: str = "yesterday"):
    """
    Send the sales report.

    At length.
    """


def test_a_function_becomes_a_job():
    assert define(report, "report") == Definition(
        "report",
        Function(f"{__name__}:report"),
        Rules(description="Send the sales report.", params=(Param("day", default="yesterday"),)),
    )


def test_a_description_beats_the_docstring():
    assert define(report, description="").rules.description == ""


def test_options_mean_what_the_keys_of_a_file_mean(tmp_path):
    path = tmp_path / "jobs.toml"
    path.write_text("""
        [jobs.job]
        command = "true"
        group = "finance"
        at = 2027-01-01T09:00:00
        timezone = "Asia/Shanghai"
        misfire = "run-once"
        timeout = "none"
        overlap = "skip"
        retries = 2
        backoff = "90s"
        share_output = true
        idempotency_ttl = "2d"
        lease = "1m"
        notify = [{ url = "https://x.example", secret_env = "S", on = ["failure"] }]
    """)
    (written,) = jobfile.read(path, CronCalendar()).jobs
    job = define(
        nothing,
        group="finance",
        schedule=None,
        at=datetime.fromisoformat("2027-01-01T09:00:00"),
        timezone="asia/shanghai",
        misfire="run_once",
        timeout=None,
        overlap="Skip",
        retries=2,
        backoff=timedelta(seconds=90),
        share_output=True,
        idempotency_ttl=timedelta(days=2),
        lease="1m",
        notify=({"url": "https://x.example", "secret_env": "S", "on": ("failure",)},),
    )
    assert (job.rules, job.notify) == (written.rules, written.notify)
    assert job.rules.at == datetime(2027, 1, 1, 1, tzinfo=UTC)


def test_parameters_come_from_the_signature():
    def job(
        a: int,
        b,
        c: float = 1,
        *,
        d: bool = False,
        e: int | None = None,
        f: Optional[Literal[1, 2]] = None,  # noqa: UP045
        g=2.5,
        h=True,
        i=None,
        j: "Size | None" = "m",
        k: Annotated[int, "note"] = 3,
        m: str | None,
    ) -> "OnlyForTheTypeChecker": ...  # noqa: F821

    assert define(job).rules.params == (
        Param("a", INTEGER, required=True),
        Param("b", STRING, required=True),
        Param("c", NUMBER, default=1),
        Param("d", BOOLEAN, default=False),
        Param("e", INTEGER),
        Param("f", INTEGER, choices=(1, 2)),
        Param("g", NUMBER, default=2.5),
        Param("h", BOOLEAN, default=True),
        Param("i", STRING),
        Param("j", STRING, default="m", choices=("s", "m")),
        Param("k", INTEGER, default=3),
        Param("m", STRING, required=True),
    )


def test_a_wrapped_function_is_read_through_its_wrapper():
    assert define(functools.cache(report)) == define(report)


def test_a_bound_method_has_no_self():
    class Shop:
        def close(self, hour: "int" = 18): ...

    assert define(Shop().close).rules.params == (Param("hour", INTEGER, default=18),)


@pytest.mark.parametrize(
    "hint", [list[int], datetime, int | str, Literal["a", 1], Literal[b"a"], None, object]
)
def test_other_types_are_refused(hint):
    def job(x: hint): ...

    assert refusal(job).startswith("Job 'job', parameter 'x': The type must be str, int")


def unresolved(x: "Missing"): ...  # noqa: F821
def mistyped(x: int = "1"): ...
async def stream():
    yield


@pytest.mark.parametrize(
    ("function", "says"),
    [
        (lambda *x: None, "parameter 'x': Parameters are passed by name"),
        (lambda **x: None, "parameter 'x': Parameters are passed by name"),
        (lambda x, /: None, "parameter 'x': Parameters are passed by name"),
        (lambda x=(): None, "parameter 'x': The type must be"),
        (lambda _x: None, "parameter '_x': A parameter's name"),
        (unresolved, "'Missing' is not defined"),
        (mistyped, "must be of type integer"),
        (lambda: (yield), "generator"),
        (stream, "generator"),
        (dict, "must be a function"),
        (functools.partial(nothing), "must be a function"),
    ],
)
def test_a_function_that_cannot_be_a_job(function, says):
    message = refusal(function)
    assert says in message
    assert "\n" not in message


def test_all_mistakes_are_listed():
    lines = refusal(mistyped, shedule="@daily", env={"A=b": "c"}, lease=timedelta(0)).splitlines()
    assert [line.partition(":")[0] for line in lines] == [
        "Job 'job', option 'shedule'",
        "Job 'job', option 'env.1'",
        "Job 'job', option 'lease'",
        "Job 'job', parameter 'x'",
    ]
    assert lines[0].endswith("did you mean 'schedule'?")


def test_a_misspelt_option_is_refused_even_if_it_is_none():
    assert "did you mean 'timeout'?" in refusal(nothing, timout=None)


def test_a_schedule_cannot_supply_a_required_parameter():
    assert "required parameter 'day'" in refusal(lambda day: None, schedule="@daily")


@pytest.mark.parametrize(("name", "says"), [("1st", "is a letter"), (nothing, "needs a name")])
def test_a_wrong_name(name, says):
    assert says in refusal(nothing, name)


def test_an_annotation_may_name_what_only_a_type_checker_imports():
    """Python 3.14 defers annotations by itself, and `inspect.signature` would evaluate them."""
    source = "def fine(n: int) -> Report: ...\ndef unknown(n: Report): ..."
    if sys.version_info < (3, 14):
        source = f"from __future__ import annotations\n{source}"
    exec(source, module := {"__name__": "shop"})
    assert define(module["fine"]).rules.params == (Param("n", INTEGER, required=True),)
    assert "'Report' is not defined" in refusal(module["unknown"])
