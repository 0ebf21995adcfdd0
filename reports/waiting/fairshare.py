"""Where a person stands in the fairshare tree."""

from dataclasses import dataclass

from django.db.models import Q

from jobs.models import Cluster, Share, User
from jobs.models.gate import ROOT
from jobs.models.plain_queries import rows_where


@dataclass(frozen=True)
class Standing:
    own: Share
    # From the top down to `own`, without those that the viewer may not see.
    levels: list[Share]

    @property
    def heaviest(self) -> Share | None:
        """The highest level that has used more than its share. Under Fair Tree it counts most."""
        for level in self.levels:
            if (level.usage_of_parent or 0) > (level.share_of_parent or 1):
                return level
        return None


def standings(viewer: User, cluster: Cluster) -> list[Standing]:
    own_shares = rows_where(Share, viewer.access.own & Q(cluster=cluster))
    if not own_shares:
        return []
    tree = viewer.access.tree(cluster.pk)
    above = {name for share in own_shares for name in tree.lineage(share.account)} - {ROOT}
    if not cluster.shows_totals_to_members:
        above = {name for name in above if viewer.access.sees_totals_of(cluster.pk, name)}
    of_accounts = rows_where(Share, Q(cluster=cluster, user="", account__in=above))
    shares = {share.account: share for share in of_accounts}

    found = []
    for own in sorted(own_shares, key=lambda share: (share.account, share.queue)):
        from_the_top = reversed(tree.lineage(own.account))
        levels = [shares[name] for name in from_the_top if name in shares]
        found.append(Standing(own, [*levels, own]))
    return found
