from jobs.models import User
from reports.job.report import JobReport


def report(job):
    return JobReport(User.operator(), job)


def rules(job):
    return [note.rule for note in report(job).notes]
