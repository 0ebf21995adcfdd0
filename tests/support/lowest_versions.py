"""Prints the constraints that hold each of the portal's dependencies at its lowest version."""

import re
import tomllib
from pathlib import Path

EXTRAS = ("ldap", "oidc")

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
requirements = project["dependencies"]
for extra in EXTRAS:
    requirements += project["optional-dependencies"][extra]
for requirement in requirements:
    bound = re.match(r"(?P<name>[\w-]+)(\[\w+\])?>=(?P<version>[\d.]+)", requirement)
    if bound is None:
        raise SystemExit(f"{requirement} has no lower bound in pyproject.toml")
    print(f"{bound['name']}=={bound['version']}")
