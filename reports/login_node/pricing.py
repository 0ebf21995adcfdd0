"""The price of a job script, and its fix."""

import shlex
import textwrap

from jobs.models import Cluster, Job, User
from jobs.sources.errors import SourceError
from reports.cost import text
from reports.cost.estimate import Estimator
from reports.cost.fixing.finding import Place
from reports.cost.fixing.fix import Fix, NoFix, fix_for
from reports.cost.scripts.reading import MAX_SCRIPT_CHARACTERS, read_script, script_text
from reports.errors import BadRequestError


def cost_text(viewer: User, clusters: list[Cluster], content: bytes, place: Place) -> str:
    cluster = _likeliest_cluster(viewer, clusters)
    try:
        script = script_text(content)
    except SourceError as error:
        raise BadRequestError("script", str(error)) from None
    request = read_script(script, cluster)
    estimator = Estimator(cluster, viewer)
    estimate = estimator.estimate(request)
    paragraphs = [text.estimate_text(estimate, estimator.alternatives(request))]
    paragraphs += [filled(warning) for warning in text.warnings(estimate)]
    if advice := _advice_in_brief(fix_for(viewer, [cluster], script, place), place):
        paragraphs.append(filled(advice))
    if len(clusters) > 1:
        paragraphs.append(f"That is on {cluster}, where you last ran. --cluster names another.")
    return "\n\n".join(paragraphs)


def _advice_in_brief(fix: Fix | NoFix, place: Place) -> str:
    if isinstance(fix, NoFix):
        return fix.reason if fix.has_advice else ""
    command = f"hpcjob fix {shlex.quote(place.file_name or 'SCRIPT')}"
    return f"{_headline(fix)} {fix.price_sentence} To see the change, run `{command}`."


def _headline(fix: Fix) -> str:
    runs = f"your runs of {fix.workload.label}"
    if fix.ran_as:
        runs += f", which were of {fix.ran_as}"
    return f"There is advice from {runs}. {fix.workload.fix}"


def fix_text(fix: Fix) -> str:
    paragraphs = [f"{_headline(fix)} {fix.workload.sureness}", fix.price_sentence, *fix.remarks]
    return "\n\n".join(filled(paragraph) for paragraph in paragraphs if paragraph)


def script_to_fix(content: bytes) -> str:
    """Bytes that are not UTF-8 are kept in a form that encodes back to the same bytes."""
    if b"\0" in content:
        raise BadRequestError("script", "it is not plain text, so no scheduler would take it")
    script = content.decode(errors="surrogateescape")
    if len(script) > MAX_SCRIPT_CHARACTERS:
        raise BadRequestError("script", f"it is longer than {MAX_SCRIPT_CHARACTERS:,} characters")
    return script


def filled(paragraph: str) -> str:
    """A path or an option is not broken, so that it can be copied."""
    return textwrap.fill(paragraph, text.WIDTH, break_long_words=False, break_on_hyphens=False)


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
