"""`gate.pause`, `gate.resume` and `gate.pauses`."""

import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from oncegate.domain.access.authorization import Action
from oncegate.domain.durations import Duration
from oncegate.domain.errors import Conflict, Invalid, JobNotFound, Unavailable
from oncegate.domain.messages import message
from oncegate.domain.paging import Page
from oncegate.domain.runs.later import Later
from oncegate.entrypoints.library.inputs import Names, names
from oncegate.entrypoints.library.operations import Input, Listing, M, Part, Post
from oncegate.entrypoints.views.pauses import Pause, Paused, Resumed
from oncegate.usecases.runs import pauses

POLL = 0.1

Jobs = Annotated[Names, Input("Only this job.", "JOB", "--job")]
Groups = Annotated[Names, Input("Only the jobs of this group.", "GROUP", "--group")]
REASON = Input("Shown on every page of the console, and by 'status'.", "TEXT")
DURATION = Input("End it after this long, such as 1h.", "DURATION", "--for")
UNTIL = Input("End it at this time (UTC unless it says).", "TIME")


class Pausing(Part[M]):
    @Post("/pause", Action.PAUSE_JOBS, "pause", body="PauseBody", refuses=(JobNotFound,))
    async def pause(
        self,
        *,
        reason: Annotated[str, REASON],
        jobs: Jobs = (),
        groups: Groups = (),
        duration: Annotated[Duration | None, DURATION] = None,
        until: Annotated[datetime | str | None, UNTIL] = None,
        wait: bool = False,
    ) -> Paused:
        """Let nothing start in the tenant, or in some jobs and groups. What runs goes on.

        Triggers are accepted, and wait. In the library, `wait` returns only once no attempt that
        the pause covers runs.
        """
        if duration is not None and until is not None:
            raise Invalid(message("pause_two_ends", "Give a duration or an end, not both."))
        selection, end = pauses.Selection(names(jobs), names(groups)), Later.of(until, duration)
        begun = list(
            map(Pause.of, await self._transport.write(pauses.pause, selection, reason, end))
        )
        await self._review()
        while wait and any(each.running for each in begun):
            time.sleep(POLL)
            begun = as_they_are_now(begun, await self._in_force())
        return Paused(pauses=begun)

    @Post("/resume", Action.PAUSE_JOBS, "resume", body="ResumeBody", refuses=(JobNotFound,))
    async def resume(self, *, jobs: Jobs = (), groups: Groups = ()) -> Resumed:
        """End the pauses that were made with the same selection. Any other pause stays."""
        selection = pauses.Selection(names(jobs), names(groups))
        ended = await self._transport.write(pauses.resume, selection)
        await self._review()
        return Resumed(ended=list(map(Pause.of, ended)), remaining=await self._in_force())

    @Listing("/pauses", Action.READ_JOBS, "list_pauses")
    async def pauses(self) -> Page[Pause]:
        """List the pauses that are in force, oldest first."""
        return self._transport.cut(await self._in_force())

    async def _in_force(self) -> list[Pause]:
        return list(map(Pause.of, await self._transport.read(pauses.progress)))

    async def _review(self) -> None:
        # The change is in force already. On a full disk, a scheduler makes this review later.
        with suppress(Unavailable):
            await self._transport.write(pauses.review)


def as_they_are_now(awaited: Sequence[Pause], in_force: Sequence[Pause]) -> list[Pause]:
    """Find the pauses that someone waits on among those in force. Raise if one has ended."""
    found = {(each.job, each.group): each for each in in_force}
    if any((each.job, each.group) not in found for each in awaited):
        raise Conflict("The pause ended before the attempts that it covers did.")
    return [found[each.job, each.group] for each in awaited]
