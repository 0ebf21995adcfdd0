"""Scripts that run on a cluster's login node, with nothing but its stock Python 3.6."""

from importlib.resources import files


def source_of(script: str) -> str:
    return files(__name__).joinpath(f"{script}.py").read_text(encoding="utf-8")
