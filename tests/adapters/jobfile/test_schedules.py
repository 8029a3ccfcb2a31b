"""Several schedules, `@reboot`, and the keys whose readers follow from their types."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from oncegate.adapters import jobfile
from oncegate.adapters.calendar import CronCalendar
from oncegate.adapters.sql import codec
from oncegate.domain.errors import Invalid
from oncegate.domain.jobs.rules import Rules
from oncegate.domain.sizes import format_size, size

FRIDAY = datetime(2027, 1, 1, tzinfo=UTC)


@pytest.fixture
def rules(tmp_path):
    def rules(line):
        (path := tmp_path / "jobs.toml").write_text(f'[jobs.a]\ncommand = "true"\n{line}')
        return jobfile.read(path, CronCalendar()).jobs[0].rules

    return rules


def test_an_instant_that_two_schedules_share_is_one_slot(rules):
    both, after, hours = rules('schedule = ["0 */6 * * *", "@reboot", "0 4,6 * * *"]'), FRIDAY, []
    for _ in range(4):
        hours.append((after := both.next_slot(CronCalendar().next, after)).hour)
    assert hours == [4, 6, 12, 18]
    assert (both.schedules, both.at_reboot) == (("0 */6 * * *", "0 4,6 * * *"), True)


def test_a_schedule_that_has_run_out_leaves_the_others(rules):
    both = rules('schedule = ["0 0 0 1 1 ? 2020", "@daily"]')
    assert both.next_slot(CronCalendar().next, FRIDAY) == FRIDAY + timedelta(days=1)


def test_reboot_alone_has_no_slot(rules):
    reboot = rules('schedule = " @Reboot"')
    assert (reboot.at_reboot, reboot.next_slot(CronCalendar().next, FRIDAY)) == (True, None)


def test_a_list_of_one_is_that_one(rules):
    assert rules('schedule = ["@daily", " @daily"]') == Rules(schedule="@daily")


def test_rules_stored_with_one_schedule_or_several_read_back():
    assert codec.decode(Rules, '{"schedule": "@daily"}').schedules == ("@daily",)
    several = Rules(schedule=("@daily", "@reboot"))
    assert codec.decode(Rules, codec.encode(several)) == several


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("schedule = []", "at least one schedule"),
        ('schedule = ["@daily", "61 * * * *"]', "key 'schedule.2': The schedule's minute '61'"),
        (f"schedule = {[f'{n} * * * *' for n in range(51)]}", "at most 50"),
        ('schedule = "@reboot"\nparams.n.required = true', "required parameter"),
        ('timeout = "no"', "to run with no timeout, did you mean 'none'"),
        ('timeout = "never"', "to run with no timeout"),
        ("timeout = 0", "to run with no timeout"),
        ('output_limit = "16M"', "like 512KiB, 16MiB or 1GB"),
        ("output_limit = 0", "from 1B"),
        ("output_limit = true", "whole number with a unit"),
    ],
)
def test_a_mistake(rules, line, says):
    with pytest.raises(Invalid, match=says):
        rules(line)


@pytest.mark.parametrize(
    ("written", "count", "shown"),
    [(" 16 mib", 16 * 2**20, "16MiB"), ("1GB", 10**9, "1GB"), (1025, 1025, "1025B")],
)
def test_sizes(written, count, shown):
    assert (size(written), format_size(count)) == (count, shown)


def test_a_job_is_shown_with_all_its_schedules(gate, apply):
    apply("""
        [jobs.a]
        command = "true"
        schedule = ["@reboot", "@daily"]
        warn_after = "20m"
        output_limit = "1KiB"
        [jobs.b]
        command = "true"
        schedule = "@reboot"
    """)
    job = gate.jobs.show("a")
    assert (job.schedule, job.schedules) == ("@reboot", ["@reboot", "@daily"])
    assert (job.warn_after, job.output_limit, job.next_fire_time.hour) == ("20m", 1024, 0)
    assert gate.jobs.show("b").next_fire_time is None


@pytest.mark.parametrize(
    ("entered", "typed"), [(".", "current/jobs.toml"), ("current", "jobs.toml")]
)
def test_a_job_follows_the_link_that_its_file_was_reached_by(tmp_path, monkeypatch, entered, typed):
    (release := tmp_path / "releases/1").mkdir(parents=True)
    (tmp_path / "current").symlink_to(release)
    text = '[jobs.a]\ncommand = "true"\n[jobs.b]\ncommand = "true"\ncwd = "../shared"'
    (release / "jobs.toml").write_text(text)
    monkeypatch.chdir(tmp_path / entered)
    monkeypatch.setenv("PWD", os.path.normpath(tmp_path / entered))
    folders = [job.target.cwd for job in jobfile.read(Path(typed), CronCalendar()).jobs]
    assert folders == [str(tmp_path / "current"), str(tmp_path / "releases/shared")]
