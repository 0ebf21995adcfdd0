import textwrap
from typing import Any

from django.core.management.base import CommandError

from hpcportal.status import doctor
from jobs.management.base import PortalCommand
from jobs.polling.findings import Level


class Command(PortalCommand):
    help = "Try every source and setting, and name the fix for each fault."

    def handle(self, *args: Any, **options: Any) -> None:
        faults = 0
        for title, findings in doctor.examine(asks_sources=True).items():
            self.say(title)
            for finding in findings:
                faults += finding.level == Level.FAULT
                self.say(
                    f"  {finding.level:<8} {finding.subject}: {textwrap.indent(finding.message, ' ' * 11).strip()}"
                )
                if finding.fix:
                    self.say(f"{'':11}Fix: {finding.fix}")
        if faults:
            raise CommandError(f"found {faults} fault{'s' * (faults > 1)}")
