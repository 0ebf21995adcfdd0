"""The reports' periodic work. Importing a subject's module registers its work."""

import reports.advice.periodic
import reports.billing.periodic
import reports.job.periodic
import reports.mail.periodic
import reports.nodes.periodic
import reports.notes.periodic
import reports.waiting.periodic  # noqa: F401
