"""The log and the metrics."""

from oncegate.adapters.telemetry.log import JsonLog
from oncegate.adapters.telemetry.metrics import ProcessMetrics
from oncegate.ports.telemetry import Log, Metrics


def log() -> Log:
    return JsonLog()


def metrics(log: Log) -> Metrics:
    return ProcessMetrics(log)
