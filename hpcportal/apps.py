import gc

from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "hpcportal"
    verbose_name = "Sign-in"

    def ready(self) -> None:
        # A load or a poll makes millions of objects and hardly any cycles, so frequent collection only costs time.
        gc.freeze()
        gc.set_threshold(200_000)
