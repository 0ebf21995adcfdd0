import pytest


@pytest.fixture
def load_labels(command, tmp_path):
    def load(content):
        path = tmp_path / "labels.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return command("labels", path)

    return load
