"""The bare route behind asgi-idempotency-header."""

import os

from bare import app as bare
from idempotency_header_middleware import IdempotencyHeaderMiddleware
from idempotency_header_middleware.backends import RedisBackend
from redis.asyncio import Redis

app = IdempotencyHeaderMiddleware(bare, RedisBackend(Redis.from_url(os.environ["REDIS"])))
