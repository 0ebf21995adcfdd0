from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "hpcportal"
    verbose_name = "Sign-in"
