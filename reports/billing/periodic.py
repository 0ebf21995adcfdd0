"""What billing adds to `doctor` and the status page."""

from jobs.polling.registry import ClusterCheck, register
from reports.billing.runaways import check_for_runaways

register(ClusterCheck(check_for_runaways))
