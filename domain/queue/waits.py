"""The messages that explain why an execution has not started."""

from oncegate.domain.jobs.placement import Placement, RunnerKind
from oncegate.domain.messages import message
from oncegate.domain.runs.executions import Execution, Wait


def explain(execution: Execution) -> str | None:
    """Say what the execution waits for. Keep this off the service API: it names pools and users."""
    match execution.waiting_for:
        case Wait.APPROVAL:
            return message("waits_for_approval", "It waits for someone to approve it.")
        case Wait.TIME:
            return message("waits_for_time", "It waits for the time that was asked for.")
        case Wait.RETRY if execution.polling:
            return message("waits_for_poll", "It asked to try later, and holds no slot meanwhile.")
        case Wait.RETRY:
            return message("waits_for_retry", "It waits for its next attempt.")
        case Wait.PAUSE:
            return message("waits_for_pause", "It waits for a pause to end.")
        case Wait.OVERLAP:
            return message("waits_for_overlap", "It waits for an earlier run of the job to end.")
        case Wait.POOL:
            return message(
                "waits_for_pool",
                "It waits for a free slot in the pool %(pool)s.",
                pool=repr(execution.pool),
            )
        case Wait.DEVICE:
            return message("waits_for_device", "It waits for a device to claim it.")
        case Wait.STEPS if execution.fan_out:
            return message("waits_for_items", "It waits for its items to end.")
        case Wait.STEPS:
            return message("waits_for_steps", "It waits for its steps to end.")
        case Wait.WORKER:
            return _worker(execution.placement)
    return None


def _worker(placement: Placement) -> str:
    """Describe the worker that is needed, naming only the most restrictive requirement."""
    if placement.machine is not None:
        return message(
            "waits_for_machine",
            "It waits for a free worker on the machine %(machine)s.",
            machine=repr(placement.machine),
        )
    if placement.labels:
        return message(
            "waits_for_labels",
            "It waits for a free worker that is labelled %(labels)s.",
            labels=", ".join(map(repr, placement.labels)),
        )
    if placement.user is not None:
        return message(
            "waits_for_user",
            "It waits for a free worker that runs as %(user)s.",
            user=repr(placement.user),
        )
    if placement.runner is RunnerKind.FUNCTION:
        return message("waits_for_function", "It waits for a free worker that has its function.")
    return message("waits_for_worker", "It waits for a free worker.")
