"""Finds the modules that each subject adds to a package."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def modules_in(package_name: str) -> list[ModuleType]:
    package = import_module(package_name)
    return [
        import_module(f"{package_name}.{found.name}") for found in iter_modules(package.__path__)
    ]
