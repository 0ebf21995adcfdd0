"""Refuses a total while what it is made of is being worked out again."""

from collections.abc import Iterable

from jobs.models import Cluster
from reports.errors import NotReadyError


def require_whole_sums(cluster: Cluster) -> None:
    """A rebuild empties the sums, and fills them again a batch at a time."""
    if cluster.rollups_are_stale:
        raise NotReadyError(f"Usage on {cluster} is being summed again.")


def require_current_charges(clusters: Iterable[Cluster]) -> None:
    """For amounts that leave the portal, where no notice can stand beside them."""
    for cluster in clusters:
        require_whole_sums(cluster)
        if cluster.is_repricing:
            raise NotReadyError(f"Charges on {cluster} have yet to follow a new rate or price.")
