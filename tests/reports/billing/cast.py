import csv
import io
from datetime import UTC, datetime

GROUPINGS = ["account", "user", "job"]


def at(month, day, hour=0):
    return int(datetime(2026, month, day, hour, tzinfo=UTC).timestamp())


def downloaded(client, path, column):
    text = b"".join(client.get(path).streaming_content).decode("utf-8-sig")
    return [row[column] for row in csv.DictReader(io.StringIO(text))]
