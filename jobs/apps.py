from django.apps import AppConfig
from django.db.models.signals import post_migrate


class JobsConfig(AppConfig):
    name = "jobs"
    verbose_name = "Clusters, people and jobs"

    def ready(self) -> None:
        # Models cannot be imported until the apps are ready.
        from jobs.upgrade import finish_upgrade

        post_migrate.connect(finish_upgrade, sender=self)
