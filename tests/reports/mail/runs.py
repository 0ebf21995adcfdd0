from tests.support.data import DAY, HOUR, NOW, run


def wasteful(first_id=1, **differences):
    """Ten runs that are charged 1,280 SU in all, and use 2 of their 32 cores."""
    fields = {"start": NOW - DAY, "seconds": 4 * HOUR, "cores": 32, "cpu": 2 / 32} | differences
    return [run(str(first_id + number), **fields) for number in range(10)]
