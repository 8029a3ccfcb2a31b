"""The JSON payloads of outgoing webhooks. They reveal no more than the service API does."""

import json
from datetime import datetime

from oncegate.domain.instants import stamp
from oncegate.domain.jobs.jobs import Job
from oncegate.domain.runs.executions import Execution


def of_execution(event: str, execution: Execution, now: datetime) -> str:
    data = {
        "id": execution.id,
        "jobId": execution.job_id,
        "jobName": execution.job_name,
        "jobGroup": execution.job_group,
        "triggerType": execution.trigger_type,
        "status": execution.status,
        "triggerTime": execution.triggered_at,
        "startTime": execution.started_at,
        "endTime": execution.ended_at,
        "duration": execution.duration,
        "retryCount": execution.retry_count,
    }
    return _payload(f"execution.{event}", execution.ended_at or now, data)


def of_job(event: str, job: Job, now: datetime) -> str:
    data = {"jobId": job.id, "jobName": job.name, "jobGroup": job.rules.group}
    return _payload(f"job.{event}", now, data)


def _payload(kind: str, time: datetime, data: object) -> str:
    return json.dumps({"type": kind, "timestamp": time, "data": data}, default=stamp)
