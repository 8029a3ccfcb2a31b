"""Prometheus metrics, made when they are asked for. No registry is shared with the host."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
    SummaryMetricFamily,
)
from prometheus_client.utils import floatToGoString

from oncegate.adapters.telemetry.samples import BOUNDS, Count, Gauge
from oncegate.domain.runs.executions import ENDINGS, Status
from oncegate.domain.runs.totals import Figures
from oncegate.domain.values import Frozen

MEDIA_TYPE = CONTENT_TYPE_PLAIN_0_0_4
JOB = "job_name"  # Prometheus keeps "job" for the scrape's own name


class OperatorView(Frozen):
    """What belongs to the process and to no tenant."""

    unidentified: Sequence[Count]
    """The requests for which no credential was accepted."""
    gauges: Sequence[Gauge]
    dropped_lines: int


class Scrape(Frozen):
    figures: Figures
    requests: Sequence[Count]
    operator: OperatorView | None

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        # Several processes may answer on one port, and each one's counters must only ever rise.
        pid = str(os.getpid())
        yield from _requests(self.requests, pid)
        unidentified = self.operator.unidentified if self.operator else ()
        yield _refusals([*self.requests, *unidentified], pid)
        if self.operator:
            yield from _process(self.operator, pid)
        yield from _queue(self.figures)
        yield from _endings(self.figures)


def _requests(counts: Iterable[Count], pid: str) -> Iterable[Metric]:
    answered: defaultdict[tuple[str, int], float] = defaultdict(float)
    by_route: defaultdict[str, list[Count]] = defaultdict(list)
    for count in counts:
        answered[count.route, count.status] += sum(count.buckets)
        by_route[count.route].append(count)
    requests = CounterMetricFamily(
        "oncegate_requests",
        "Requests with a credential of this tenant.",
        labels=["pid", "route", "status"],
    )
    for (route, status), total in answered.items():
        requests.add_metric([pid, route, str(status)], total)
    durations = HistogramMetricFamily(
        "oncegate_request_duration_seconds",
        "How long they took, with any time for which they were held.",
        labels=["pid", "route"],
    )
    for route, parts in by_route.items():
        rising = accumulate(map(sum, zip(*(part.buckets for part in parts), strict=True)))
        buckets = list(zip(map(floatToGoString, BOUNDS), rising, strict=True))
        durations.add_metric([pid, route], buckets, sum(part.seconds for part in parts))
    return requests, durations


def _refusals(counts: Iterable[Count], pid: str) -> Metric:
    refused: defaultdict[tuple[str, str], float] = defaultdict(float)
    for count in counts:
        if count.status >= 400:
            refused[count.route, count.code] += sum(count.buckets)
    refusals = CounterMetricFamily(
        "oncegate_refusals", "Requests refused or failed.", labels=["pid", "route", "code"]
    )
    for (route, code), total in refused.items():
        refusals.add_metric([pid, route, code], total)
    return refusals


def _process(view: OperatorView, pid: str) -> Iterator[Metric]:
    dropped = CounterMetricFamily(
        "oncegate_log_lines_dropped", "Log lines that nothing took in time.", labels=["pid"]
    )
    dropped.add_metric([pid], view.dropped_lines)
    yield dropped
    for name, meaning, read in view.gauges:
        gauge = GaugeMetricFamily(f"oncegate_{name}", meaning, labels=["pid"])
        gauge.add_metric([pid], read())
        yield gauge


def _queue(figures: Figures) -> Iterable[Metric]:
    depth = _gauge("oncegate_queue_depth", "Executions that wait.")
    age = _gauge("oncegate_queue_age_seconds", "How long the oldest of them has waited.")
    running = _gauge("oncegate_running", "Executions that run.")
    longest = _gauge("oncegate_running_age_seconds", "How long the oldest of them has run.")
    pending = {(each.job_id, each.status): each for each in figures.pending}
    for job_id, name in figures.jobs.items():
        for status, count, seconds in (
            (Status.ACCEPTED, depth, age),
            (Status.RUNNING, running, longest),
        ):
            found = pending.get((job_id, status))
            count.add_metric([name], found.count if found else 0)
            since = min(found.since, figures.now) if found else figures.now
            seconds.add_metric([name], (figures.now - since).total_seconds())
    return depth, age, running, longest


def _endings(figures: Figures) -> Iterable[Metric]:
    """Export every counter from zero, or Prometheus's `increase` would miss the first failure."""
    counts = CounterMetricFamily(
        "oncegate_executions", "Executions that have ended.", labels=[JOB, "status"]
    )
    durations = SummaryMetricFamily(
        "oncegate_success_duration_seconds", "How long successful executions ran.", labels=[JOB]
    )
    latest = _gauge("oncegate_last_success_timestamp_seconds", "When one last succeeded, or 0.")
    ended = {(each.job_id, each.status): each for each in figures.ended}
    for job_id, name in figures.jobs.items():
        for status in ENDINGS:
            found = ended.get((job_id, status))
            counts.add_metric([name, status.value], found.count if found else 0)
        if good := ended.get((job_id, Status.SUCCESS)):
            durations.add_metric([name], good.count, good.duration / 1000)
            latest.add_metric([name], good.last_ended_at.timestamp())
        else:
            durations.add_metric([name], 0, 0)
            latest.add_metric([name], 0)
    return counts, durations, latest, *_resources(figures)


def _resources(figures: Figures) -> Iterable[Metric]:
    cpu = CounterMetricFamily(
        "oncegate_job_cpu_seconds", "The CPU time of executions that have ended.", labels=[JOB]
    )
    memory = _gauge("oncegate_job_peak_memory_bytes", "The peak of the latest measured execution.")
    millis, peaks = dict.fromkeys(figures.jobs, 0), {}
    for each in sorted(figures.ended, key=lambda each: each.last_ended_at):
        if each.job_id in millis:
            millis[each.job_id] += each.cpu_time
            if each.peak_memory:
                peaks[each.job_id] = each.peak_memory
    for job_id, name in figures.jobs.items():
        cpu.add_metric([name], millis[job_id] / 1000)
        if job_id in peaks:
            memory.add_metric([name], peaks[job_id])
    return cpu, memory


def _gauge(name: str, meaning: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, meaning, labels=[JOB])
