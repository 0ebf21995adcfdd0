import pytest

from tests.reports.nodes.history import History


@pytest.fixture
def history(cluster):
    """Three people's work, which has so far succeeded on four nodes."""
    history = History(cluster)
    history.add_sound_work()
    return history
