from typing import Any

from django.core.management.base import CommandError, CommandParser

from hpcportal import forgetting
from jobs.management.base import PortalCommand, wrong_call
from jobs.models import Account, Cluster, Job, User
from jobs.storing.forgotten import was_forgotten
from reports.display.formatting import counted


class Command(PortalCommand):
    help = "Erase a person for good. Their runs stay, with no names, so that every sum does too."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("login", metavar="LOGIN", help="their name on the cluster")
        parser.add_argument("--cluster", help="only there, if the login is another's elsewhere")

    def handle(self, *args: Any, **options: Any) -> None:
        login = options["login"]
        if not login or login.startswith("("):
            raise wrong_call(f"{login!r} is not a login")
        clusters = self.clusters(options["cluster"])
        only_cluster = clusters[0] if options["cluster"] else None
        users = self._users_to_erase(login, clusters, only_cluster)
        if not (users or forgetting.is_known(login) or was_forgotten(login)):
            raise CommandError(f"the portal knows no login {login!r}")
        other_logins = {other for user in users for other in user.access.logins.values()} - {login}

        alias, runs = forgetting.forget(login, only_cluster, users)

        self.say(f"Erased the names of {counted(runs, 'run')}, which now count for {alias}.")
        for user in users:
            self.say(f"Deleted the portal's user {user.username}.")
        for other in sorted(other_logins):
            if forgetting.is_known(other):
                self.warn(f"They also have the login {other}. Run `hpcportal forget {other}` too.")
        for account in Account.objects.filter(cluster__in=clusters, name=login):
            self.warn(f"The account {account} has the same name, and keeps it, as it is billed.")

    def _users_to_erase(
        self, login: str, clusters: list[Cluster], only_cluster: Cluster | None
    ) -> list[User]:
        users = forgetting.owners_of(login, clusters)
        if only_cluster:
            return self._unless_last_admin(
                [user for user in users if not _has_runs_elsewhere(user, only_cluster)]
            )
        if len(users) > 1:
            names = " and ".join(user.username for user in users)
            raise wrong_call(f"{login} is the login of {names}. Say where with --cluster")
        # A user who is matched to no login is still the person of that name.
        return self._unless_last_admin(users or list(User.objects.filter(username=login)))

    def _unless_last_admin(self, users: list[User]) -> list[User]:
        admins = User.objects.filter(is_superuser=True, is_active=True)
        if admins.exists() and not admins.exclude(pk__in=[user.pk for user in users]).exists():
            raise CommandError(
                "they are the last admin. First make another with `hpcportal user NAME --admin`"
            )
        return users


def _has_runs_elsewhere(user: User, cluster: Cluster) -> bool:
    return Job.objects.filter(user.access.own).exclude(cluster=cluster).exists()
