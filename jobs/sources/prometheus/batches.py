"""Asks about many runs in few requests: each has its own window, and `or` joins the terms."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass

from jobs.sources.parsing.values import MAX_BYTES
from jobs.sources.prometheus.client import Prometheus, Sample
from jobs.sources.prometheus.errors import QueryRefusedError
from jobs.sources.prometheus.labels import Gpu, gpu_of, node_of
from jobs.sources.prometheus.queries import RunPart
from jobs.sources.summary import measurement

MAX_TERMS_PER_QUERY = 50
# A few runs may be too large for the server. If more are refused, the fault is not theirs.
MAX_RUNS_REFUSED = 3
_TAG = "hpcportal_term"

# A part's place in the list that was asked about.
Index = int
Question = Callable[[RunPart], str | list[str]]
Combine = Callable[[list[float]], float]


@dataclass(frozen=True)
class _Term:
    index: Index
    query: str


class Batch:
    """Some parts of runs, of which each question is asked at once."""

    def __init__(self, prometheus: Prometheus, parts: dict[Index, RunPart]) -> None:
        self.prometheus = prometheus
        self.parts = parts
        # A refused part is asked nothing more.
        self.refused: set[Index] = set()

    def keep_only(self, indexes: Container[Index]) -> None:
        self.parts = {index: part for index, part in self.parts.items() if index in indexes}

    def by_node(self, question: Question) -> dict[Index, dict[str, float]]:
        """Replicas of a server repeat each series, so this takes the largest and never the sum."""
        found: dict[Index, dict[str, float]] = defaultdict(dict)
        for index, sample in self._samples(question):
            node = node_of(self.prometheus, sample.labels)
            found[index][node] = max(sample.value, found[index].get(node, 0))
        return found

    def by_gpu(self, question: Question, combine: Combine = max) -> dict[Index, dict[Gpu, float]]:
        values: dict[tuple[Index, Gpu], list[float]] = defaultdict(list)
        for index, sample in self._samples(question):
            values[index, gpu_of(self.prometheus, sample.labels)].append(sample.value)
        found: dict[Index, dict[Gpu, float]] = defaultdict(dict)
        for (index, gpu), of_gpu in values.items():
            found[index][gpu] = combine(of_gpu)
        return found

    def _samples(self, question: Question) -> Iterator[tuple[Index, Sample]]:
        terms = []
        for index, part in self.parts.items():
            queries = question(part)
            if isinstance(queries, str):
                queries = [queries]
            if index not in self.refused:
                terms += [_Term(index, query) for query in queries]
        for first in range(0, len(terms), MAX_TERMS_PER_QUERY):
            yield from self._ask_or_halve(terms[first : first + MAX_TERMS_PER_QUERY])

    def _ask_or_halve(self, terms: Sequence[_Term]) -> list[tuple[Index, Sample]]:
        try:
            return self._ask(terms)
        except QueryRefusedError:
            if len(terms) == 1:
                self.refused.add(terms[0].index)
                if len(self.refused) > MAX_RUNS_REFUSED:
                    raise
                return []
        half = len(terms) // 2
        return self._ask_or_halve(terms[:half]) + self._ask_or_halve(terms[half:])

    def _ask(self, terms: Sequence[_Term]) -> list[tuple[Index, Sample]]:
        # The tag also keeps two runs of one requeued job apart, where `or` would drop the second.
        query = " or ".join(
            f'label_replace({term.query}, "{_TAG}", "{place}", "", "")'
            for place, term in enumerate(terms)
        )
        return [
            (terms[int(sample.labels[_TAG])].index, sample)
            for sample in self.prometheus.instant(query)
            if measurement(sample.value, MAX_BYTES) is not None
        ]
