"""Builds a cluster's history, one short run after another."""

from itertools import count

from tests.support.data import DAY, NOW, run, store

PEOPLE = ("ana", "ben", "cho")
SOUND_NODES = ("n1", "n2", "n3", "n4")


class History:
    def __init__(self, cluster):
        self._cluster = cluster
        self._ids = count(1)
        self._runs = []
        self.moment = NOW - 3 * DAY

    def add(self, node_list, state="COMPLETED", people=PEOPLE, times=1, **fields):
        """Add a run for each person, `times` over. Return the id of the last."""
        for _ in range(times):
            for user in people:
                self.moment += 20
                job_id = str(next(self._ids))
                placed = {"user": user, "node_list": node_list, **fields}
                self._runs.append(run(job_id, state, self.moment, seconds=10, **placed))
        return job_id

    def add_sound_work(self, times=2):
        for node in SOUND_NODES:
            self.add(node, times=times)

    def store(self):
        store(self._cluster, *self._runs)
        self._runs = []
