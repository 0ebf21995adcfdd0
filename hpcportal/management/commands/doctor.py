import textwrap
from typing import Any

from django.core.management.base import CommandError
from django.template.defaultfilters import pluralize

from hpcportal.status import doctor
from hpcportal.status.page import age_of
from jobs import present
from jobs.management.base import PortalCommand
from jobs.polling.findings import Finding, Level
from reports.display.formatting import duration

INDENT = " " * 11


class Command(PortalCommand):
    help = "Try every source and setting, and name the fix for each fault."

    def handle(self, *args: Any, **options: Any) -> None:
        faults = 0
        for heading, findings in doctor.examine(asks_sources=True).items():
            self.say(heading)
            for finding in findings:
                self._show(finding)
                if finding.level == Level.FAULT:
                    faults += 1
        if faults:
            raise CommandError(f"found {faults} fault{pluralize(faults)}")

    def _show(self, finding: Finding) -> None:
        subject = finding.subject
        if age := age_of(finding):
            subject += f", {age}"
        if finding.failing_since:
            subject += f", failing for {duration(present.now() - finding.failing_since)}"
        message = textwrap.indent(finding.message, INDENT).strip()
        self.say(f"  {finding.level:<8} {subject}: {message}")
        if finding.fix:
            self.say(f"{INDENT}Fix: {finding.fix}")
