from jobs import present
from jobs.models import Cluster
from jobs.sources.summary import LastHour, Summary
from reports.mail import outbox
from reports.mail.due import due_drafts
from reports.mail.mailing import Mailing
from reports.models.mail import Mail, MailKind
from tests.support.data import HOUR, run, store


def queue(name, job_name="relax"):
    """Leave a job idle, and return the mail that this puts in the outbox."""
    with_mail = {"timezone": "UTC", "sends_alerts": True}
    cluster, _ = Cluster.objects.get_or_create(name="alpha", defaults=with_mail)
    measured = Summary(partial_seconds=2 * HOUR, last_hour=LastHour(idle_nodes=1))
    idle = run(
        str(cluster.jobs.count() + 1),
        "RUNNING",
        present.now() - 2 * HOUR,
        user=name,
        name=job_name,
        prometheus_json=measured.to_json(),
    )
    store(cluster, idle)
    outbox.add_all(due_drafts(Mailing([cluster]), [MailKind.IDLE]))
    return Mail.objects.filter(recipient=name).last()


def queue_for_each(names):
    for name in names:
        queue(name)
