"""The reports' periodic work. Importing a subject's module registers its work."""

from importlib import import_module
from pathlib import Path

for path in sorted(Path(__file__).parent.glob("*/periodic.py")):
    import_module(f"reports.{path.parent.name}.periodic")
