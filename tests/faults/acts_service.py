"""Acts of the service door, and of a host's customer keys."""

from oncegate.domain.paging import EVERYTHING
from oncegate.usecases.access import host_replies, tenants, tokens
from oncegate.usecases.jobs import jobs
from oncegate.usecases.runs import evidence, shared_output, triggers

READS = {
    "get a token": lambda w: w.read(tokens.get, w.local_caller, w.ci.key_id, "ci"),
    "find a startable job": lambda w: w.read(triggers.startable_job, w.ci, "report"),
    "list startable jobs": lambda w: w.read(jobs.startable, w.ci, EVERYTHING),
    "read shared output": lambda w: w.read(shared_output.read, w.ci, w.held.id, 0),
    "read the end of shared output": lambda w: w.read(shared_output.tail, w.ci, w.held.id, 3),
    "list evidence": lambda w: w.read(evidence.page, w.archive, w.ended.id, EVERYTHING),
    "list tenants": lambda w: w.read(tenants.names, w.local_caller),
}

WRITES = {
    "forget a reply": lambda w: w.write(host_replies.forget, w.turn),
}
