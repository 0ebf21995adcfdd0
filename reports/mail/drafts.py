"""A mail before it is stored. Every kind is made of the same parts, and laid out alike."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import get_script_prefix
from django.utils.text import Truncator

from jobs.management.base import printable
from jobs.models import Cluster, Job
from reports.advice.syntax import Snippet
from reports.mail.recipients import Recipient
from reports.models.mail import MailKind

# Where `hpcportal serve` listens unless it is told otherwise.
DEFAULT_ORIGIN = "http://127.0.0.1:8000"
MAX_SECTIONS = 5
MAX_NAME_LENGTH = 60
MAX_SUBJECT_LENGTH = 150
MAX_PARAGRAPH_LENGTH = 2000


def absolute_url(path: str) -> str:
    # Django knows the prefix only in some threads, so a path may or may not have it.
    below_prefix = path.removeprefix(get_script_prefix()).removeprefix("/")
    return f"{settings.PUBLIC_ORIGIN or DEFAULT_ORIGIN}{settings.URL_PREFIX}/{below_prefix}"


def one_line(text: str, max_length: int = MAX_NAME_LENGTH) -> str:
    """Keep a user's text from starting a line or a header of its own."""
    return Truncator(printable(" ".join(text.split()))).chars(max_length)


def one_paragraph(text: str) -> str:
    return one_line(text, MAX_PARAGRAPH_LENGTH)


def job_label(job: Job) -> str:
    if job.name:
        return f"{job.job_id} ({one_line(job.name)})"
    return job.job_id


def cluster_names(clusters: Iterable[Cluster]) -> str:
    return ", ".join(sorted({cluster.name for cluster in clusters}))


@dataclass(frozen=True)
class MailLink:
    label: str
    path: str

    @property
    def url(self) -> str:
        return absolute_url(self.path)


@dataclass(frozen=True)
class Figure:
    label: str
    value: str


@dataclass(frozen=True)
class MailSection:
    heading: str
    paragraphs: list[str] = field(default_factory=list)
    lines_to_copy: list[str] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    link: MailLink | None = None

    def with_snippet(self, snippet: Snippet | None) -> "MailSection":
        """Add the lines to change, and where they go."""
        if snippet is None:
            return self
        paragraphs = [*self.paragraphs, one_paragraph(snippet.where)]
        return replace(self, paragraphs=paragraphs, lines_to_copy=snippet.lines)


@dataclass(frozen=True)
class Draft:
    kind: MailKind
    recipient: Recipient
    cluster_names: str
    # What it tells. If any of these has been told already, the draft is dropped.
    topics: list[str]
    subject: str
    summary: str
    sections: list[MailSection]
    opening_words: str = ""
    link: MailLink | None = None

    @property
    def subject_line(self) -> str:
        # A mail program would decode whatever follows =? as an encoded word.
        return one_line(self.subject, MAX_SUBJECT_LENGTH).replace("=?", "= ?")

    @property
    def text(self) -> str:
        blocks = [f"Hello {self.recipient.name},", self.opening_words, self.summary]
        for section in self.sections:
            blocks += _text_blocks(section)
        if self.link:
            blocks.append(f"{self.link.label}: {self.link.url}")
        return "\n\n".join(block for block in blocks if block)

    @property
    def html(self) -> str:
        return render_to_string("mail/body.html", {"draft": self})


def _text_blocks(section: MailSection) -> list[str]:
    underline = "-" * min(len(section.heading), 72)
    blocks = [f"{section.heading}\n{underline}", *section.paragraphs]
    blocks.append("\n".join(f"    {line}" for line in section.lines_to_copy))
    blocks.append("\n".join(f"  {figure.label}: {figure.value}" for figure in section.figures))
    if section.link:
        blocks.append(f"{section.link.label}: {section.link.url}")
    return blocks
