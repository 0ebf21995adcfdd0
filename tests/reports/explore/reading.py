"""Reads the Explore page as a person does."""

from datetime import UTC, datetime

from bs4 import BeautifulSoup

NOVEMBER = int(datetime(2026, 11, 1, tzinfo=UTC).timestamp())


def soup_of(response):
    return BeautifulSoup(response.text, "html.parser")


def words_of(element):
    return " ".join(element.get_text(" ").split())


def table_of(response):
    rows = soup_of(response).select("table.answer tr")
    return [[words_of(cell) for cell in row.select("th, td")] for row in rows]
