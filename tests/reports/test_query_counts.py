"""A researcher's pages are asked for most, and building a query is most of what they cost."""

import pytest

from jobs.models import User
from tests.support.data import DAY, NOW, run, store
from tests.support.queries import count_queries


@pytest.mark.parametrize("runs", [3, 30])
@pytest.mark.parametrize(
    ("url", "queries"), [("/", 0), ("/jobs/", 0), ("/jobs/alpha/1/", 0), ("/queue/", 0)]
)
def test_a_page_takes_the_same_few_queries_however_many_runs(cluster, client, runs, url, queries):
    plain = [run(str(number + 1), start=NOW - DAY - number * 3600) for number in range(runs)]
    tasks = [run(f"900_{number}", start=NOW - DAY) for number in range(runs // 2 + 1)]
    store(cluster, *plain, *tasks)
    client.force_login(User.objects.create(username="wren"))

    assert count_queries(client, url) == queries
