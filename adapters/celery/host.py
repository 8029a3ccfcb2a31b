"""Running executions in the workers of a host's own Celery app."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from celery import Celery, signals
from celery.utils.text import str_to_list

from oncegate.adapters.celery import QUEUE_PREFIX, queue_of, register_task
from oncegate.domain.errors import Misconfigured


def enlist(app: Celery, run: Callable[[str], None], lanes: Callable[[], Collection[str]]) -> None:
    """Have the workers of a host's app take these lanes, unless `-Q` names their queues."""
    _require_usable_settings(app)
    register_task(app, run)

    def subscribe(instance: Any, options: Mapping[str, object], **_: object) -> None:
        if instance.app is not app:
            return
        try:
            _require_usable_settings(app)  # The host may have changed them since.
        except Misconfigured as error:  # Celery would log an ordinary exception and carry on.
            raise SystemExit(error.detail) from None
        for name in str_to_list(options.get("queues")) or map(queue_of, lanes()):
            if name.startswith(QUEUE_PREFIX):
                # RabbitMQ refuses a queue that is declared in two ways. The sender declares it
                # with no arguments, so the host's priorities and queue type must not be added.
                app.amqp.queues.select_add(name).queue_arguments = None

    signals.celeryd_init.connect(subscribe, weak=False)


def _require_usable_settings(app: Celery) -> None:
    """The gate sends its messages without the host's settings, and these would hide them."""
    advice = "Change the setting, or run the jobs with 'oncegate worker'."
    if app.conf.broker_transport_options.get("global_keyprefix"):
        raise Misconfigured(
            "With 'global_keyprefix' in its 'broker_transport_options', this Celery app would "
            f"never see the gate's messages. {advice}"
        )
    accepted = app.conf.accept_content
    if accepted is not None and {"json", "application/json"}.isdisjoint(accepted):
        raise Misconfigured(
            "Without 'json' in its 'accept_content', this Celery app would refuse the gate's "
            f"messages. {advice}"
        )
