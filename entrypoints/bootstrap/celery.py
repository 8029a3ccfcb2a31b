"""The Celery engine. Importing this module fails with advice if the extra is missing."""

from oncegate.domain.errors import Misconfigured
from oncegate.entrypoints.bootstrap.extras import extra
from oncegate.entrypoints.settings import Settings
from oncegate.ports.dispatcher import Dispatcher

with extra("celery", "The Celery engine"):
    from oncegate.adapters.celery.consumer import Consumer as Consumer
    from oncegate.adapters.celery.dispatcher import CeleryDispatcher
    from oncegate.adapters.celery.host import enlist as enlist


def broker_url(settings: Settings) -> str:
    if (url := settings.broker_url or settings.redis_url) is None:
        raise Misconfigured("The Celery engine needs the setting 'redis_url' or 'broker_url'.")
    return url.value


def dispatcher(settings: Settings) -> Dispatcher:
    return CeleryDispatcher(broker_url(settings))
