"""The price of a job script."""

import textwrap

from jobs.models import Cluster, Job, User
from jobs.sources.errors import SourceError
from reports.cost import text
from reports.cost.estimate import Estimator
from reports.cost.scripts.reading import read_script, script_text
from reports.errors import BadRequestError


def cost_text(viewer: User, clusters: list[Cluster], content: bytes) -> str:
    cluster = _likeliest_cluster(viewer, clusters)
    try:
        request = read_script(script_text(content), cluster)
    except SourceError as error:
        raise BadRequestError("script", str(error)) from None
    estimator = Estimator(cluster, viewer)
    estimate = estimator.estimate(request)
    paragraphs = [text.estimate_text(estimate, estimator.alternatives(request))]
    paragraphs += [textwrap.fill(warning, text.WIDTH) for warning in text.warnings(estimate)]
    if len(clusters) > 1:
        paragraphs.append(f"That is on {cluster}, where you last ran. --cluster names another.")
    return "\n\n".join(paragraphs)


def _likeliest_cluster(viewer: User, clusters: list[Cluster]) -> Cluster:
    if not clusters:
        raise BadRequestError("cluster", "the portal has none yet")
    if len(clusters) == 1:
        return clusters[0]
    latest = Job.objects.owned_by(viewer).order_by("-until").first()
    if latest is None:
        names = ", ".join(cluster.name for cluster in clusters)
        raise BadRequestError("--cluster", f"name one of {names}")
    return latest.cluster
