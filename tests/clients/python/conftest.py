import os
import uuid

import pytest
import redis


@pytest.fixture
def url():
    return os.environ["REDIS_URL"]


@pytest.fixture
def client(url):
    with redis.Redis.from_url(url, decode_responses=True, socket_timeout=60) as connected:
        yield connected


@pytest.fixture
def key():
    return f"test:键:{uuid.uuid4()}"
