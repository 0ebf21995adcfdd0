"""The JSON API. It gives the same rows as the commands, through the same gate as the pages."""

from ninja import Router

from reports.api import cost, job, usage, waiting

router = Router()
for subject in (job, waiting, usage, cost):
    router.add_router("", subject.router)
