from django.db import connection
from django.test.utils import CaptureQueriesContext


def count_queries(client, url):
    """Count a page's queries on its second view, when the session has settled."""
    client.get(url)
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200
    return len(queries)
