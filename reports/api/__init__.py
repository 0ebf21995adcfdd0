"""The JSON API. It gives the same rows as the commands, through the same gate as the pages."""

from ninja import Router

from reports.subjects import modules_in

router = Router()
for subject in modules_in(__name__):
    if hasattr(subject, "router"):
        router.add_router("", subject.router)
