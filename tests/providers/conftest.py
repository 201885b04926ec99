import pytest

from tests.providers.peer import Peer


@pytest.fixture
def peer():
    with Peer() as server:
        yield server
