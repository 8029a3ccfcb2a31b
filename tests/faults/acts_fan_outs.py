"""Acts for fan-outs, inline steps, and the files that steps pass on."""

from oncegate.domain import filters
from oncegate.domain.jobs.placement import Claimant
from oncegate.domain.jobs.staged_applies import JobFile
from oncegate.domain.paging import EVERYTHING
from oncegate.domain.runs.executions import Status
from oncegate.domain.runs.files import Offer
from oncegate.domain.values import replace
from oncegate.usecases.runs import evidence, item_pages, triggers
from oncegate.usecases.workers import attempts, files
from oncegate.usecases.workflows import workflows
from tests.support.driver import begin
from tests.support.flows import each, flow, inline_flow, step, steps_of

RUNNER = Claimant("worker-2", labels=frozenset({"flows"}))


def furnish(w):
    """Fan-outs that have failed, are ready and wait for a pattern, and a step with an input."""
    use = replace(step("leaf", after="make"), inputs=("make",))
    w.apply(
        flow("batch", {"make": each([1], "leaf"), "use": use}),
        flow("codes", {"a": each(["abc"], "leaf", code="<item")}),
        source="fan-outs.toml",
    )
    inline = JobFile([inline_flow("old", "a", pool="one")], {"one": 1})
    w.runtime.apply("inline.toml", inline, prune=False)
    w.job("everywhere", runs_on_each=("web",))
    w.failed_batch, w.batch = w.run("batch"), w.run("batch")
    w.finish(_hold(w, _item(w, w.failed_batch)), Status.FAILED, holder=w.web.actor)
    w.maker = _hold(w, _item(w, w.batch))
    _leave(w, w.maker, b"made")
    w.finish(w.maker, holder=w.web.actor)
    w.user_of_file = _hold(w, steps_of(w, w.batch)["use"])
    w.ready_item = _item(w, w.run("batch"))
    w.deferred_items = steps_of(w, w.run("codes"))["a"]


def _item(w, workflow):
    whole = steps_of(w, workflow)["make"]
    return w.read(lambda tx: tx.executions.get(tx.items.at(whole.id, 0)))


def _hold(w, ready):
    return w.write(begin, w.web.actor, w.policy, ready).execution


def _leave(w, held, data):
    sent = w.runtime.uploads, w.web, w.policy, Offer(held.id, 1, "a.txt", len(data))
    files.check(w.store, *sent)
    files.put(w.store, w.runtime.blobs, *sent, [data])


def _fetch_input(w):
    attempt = w.web, w.user_of_file.id, 1
    [file] = w.read(files.list_inputs, *attempt).files
    return w.read(files.find_input, *attempt, file)


READS = {
    "list items": lambda w: w.read(
        item_pages.page, w.ada, w.maker.parent_id[-8:], EVERYTHING, filters.Items(value="1")
    ),
    "list files": lambda w: w.read(evidence.of_execution, w.ada, w.maker.id),
    "fetch an input": _fetch_input,
}
WRITES = {
    "leave a file": lambda w: _leave(w, w.user_of_file, b"used"),
    "claim an item": lambda w: w.write(attempts.claim, RUNNER, w.policy, w.ready_item.id),
    "start matched items": lambda w: workflows.resume(
        w.store, w.runtime.patterns, w.deferred_items.id
    ),
    "rerun failed items": lambda w: w.start(
        triggers.rerun, w.local_caller, w.failed_batch.id, "a-new-key", True
    ),
    "run on each worker": lambda w: w.run("everywhere", key="a-new-key"),
    "rename a workflow, and drop an inline step with its pool": lambda w: w.runtime.apply(
        "inline.toml", JobFile([replace(inline_flow("new", "b"), renamed_from="old")]), prune=True
    ),
}
