from importlib import import_module
from pathlib import Path

from django.apps import AppConfig


class ReportsConfig(AppConfig):
    name = "reports"
    verbose_name = "Advice and budgets"

    def ready(self) -> None:
        for path in sorted(Path(self.path).glob("*/periodic.py")):
            import_module(f"reports.{path.parent.name}.periodic")
