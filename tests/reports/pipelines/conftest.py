import json

import pytest


@pytest.fixture
def pipelines(command):
    return lambda *options: json.loads(command("pipelines", *options, "--format", "json"))
