"""The job report as 80 columns of text, for a terminal or a mail."""

import textwrap
from collections.abc import Iterator

from rich.text import Text

from jobs.management.base import printable
from reports.display import formatting
from reports.display.formatting import duration, from_micro, percent, size
from reports.job.meters import Meter
from reports.job.report import JobReport
from reports.models import Severity
from reports.notes.judgement import Flag
from reports.notes.texts import Note
from reports.periods import local

WIDTH = 80
LABEL_WIDTH = 11
BAR_WIDTH = 20

_BAR_COLOURS = {Flag.NONE: "green", Flag.LOW: "yellow", Flag.OVER: "red", Flag.DOUBTFUL: "dim"}
_NOTE_COLOURS: dict[str, str] = {
    Severity.CRITICAL: "red",
    Severity.WARNING: "yellow",
    Severity.INFO: "",
}


def text_report(report: JobReport) -> str:
    return coloured_report(report).plain + "\n"


def coloured_report(report: JobReport) -> Text:
    sections = [
        _heading(report),
        _verdict(report),
        _meters(report),
        _next_time(report),
        *(_note(note) for note in report.other_notes),
        _parts(report),
    ]
    blocks = [Text("\n").join(lines) for lines in sections]
    return Text("\n\n").join(block for block in blocks if block)


def _paragraph(words: str, style: str = "", indent: str = "") -> Text:
    hanging = " " * len(indent)
    lines = textwrap.wrap(
        printable(words),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=hanging,
        break_on_hyphens=False,
    )
    return Text.assemble(("\n".join(lines), style))


def _heading(report: JobReport) -> Iterator[Text]:
    job = report.job
    yield _paragraph("─" * WIDTH, "dim")
    yield _paragraph(f"{report.title}  {job.job_id}  [{formatting.state_word(job.state)}]", "bold")

    facts = [job.cluster.name, job.user, job.account, job.queue, report.allocation]
    yield _paragraph(" · ".join(fact for fact in facts if fact))

    if whole := report.whole_job:
        charge = formatting.service_units(whole.service_units)
        yield _paragraph(f"{whole.sentence} It was charged {charge} in all. This is one run:")

    times = [f"submitted {local(job.submit, job.cluster):%Y-%m-%d %H:%M}"]
    if job.wait_seconds is not None:
        times.append(f"waited {duration(job.wait_seconds)}")
    if job.end:
        times.append(f"ended {local(job.end, job.cluster):%Y-%m-%d %H:%M}")
    yield _paragraph(", ".join(times))


def _verdict(report: JobReport) -> Iterator[Text]:
    yield _paragraph(report.verdict, "bold")
    if report.verdict_note and report.verdict_note.detail:
        yield _paragraph(report.verdict_note.detail)
    if report.job.charge_micro_su is not None:
        yield _paragraph(_charge(report))
    if report.energy_and_data:
        yield _paragraph(report.energy_and_data)


def _charge(report: JobReport) -> str:
    job = report.job
    words = f"Charged {formatting.service_units(from_micro(job.charge_micro_su))}"
    price = formatting.money(from_micro(job.cost_micros), report.currency)
    if price:
        words += f" ({price})"
    if report.unused_service_units:
        words += f", about {formatting.number(report.unused_service_units)} unused"
    return f"{words}."


def _meters(report: JobReport) -> Iterator[Text]:
    for meter in report.meters:
        yield _meter(meter)
        if meter.remark:
            yield _paragraph(meter.remark, "dim", indent=" " * LABEL_WIDTH)
    sources = sorted({meter.source for meter in report.meters if meter.source})
    if sources:
        yield _paragraph(f"From {' and '.join(sources)}.", "dim")


def _meter(meter: Meter) -> Text:
    label = meter.label.ljust(LABEL_WIDTH)
    if meter.at_most is not None:
        return _paragraph(f"at most {percent(meter.at_most)}. {meter.caption}", indent=label)
    if meter.value is None:
        return _paragraph(f"not measured. {meter.caption}", "dim", indent=label)
    filled = round(min(meter.value, 1) * BAR_WIDTH)
    line = Text(f"{label}{percent(meter.value):>5} ")
    line.append("█" * filled, _BAR_COLOURS[meter.flag])
    line.append("░" * (BAR_WIDTH - filled), "dim")
    line.append(f" {meter.caption}")
    if meter.flag:
        line.append(f" ({meter.flag})")
    return line


def _next_time(report: JobReport) -> Iterator[Text]:
    if report.snippet:
        yield _paragraph("Next time", "bold")
        for line in report.snippet.lines:
            yield Text(f"  {printable(line)}")
        yield _paragraph(report.snippet.where, "dim")
    elif report.advice_remark:
        yield _paragraph("No new request is advised", "bold")
    if report.advice_remark:
        yield _paragraph(report.advice_remark, "dim")


def _note(note: Note) -> Iterator[Text]:
    mark = "· " if note.severity == Severity.INFO else "! "
    yield _paragraph(note.text, _NOTE_COLOURS[note.severity], indent=mark)


def _parts(report: JobReport) -> Iterator[Text]:
    if len(report.per_node) + len(report.per_gpu) <= 1:
        return
    for node in report.per_node:
        use = f"CPU {percent(node.cpu_efficiency):>4}"
        yield _part(node.node, use, node.memory_used_bytes, is_idle=node.idle)
    for gpu in report.per_gpu:
        use = f"GPU {percent(gpu.efficiency):>4}"
        yield _part(gpu.label, use, gpu.memory_used_bytes, is_idle=gpu.idle)


def _part(name: str, use: str, peak_bytes: int | None, is_idle: bool) -> Text:
    line = f"{name:<24} {use}   memory {size(peak_bytes):>8}"
    if is_idle:
        return _paragraph(f"{line}   idle", "red")
    return _paragraph(line)
