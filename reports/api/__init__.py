"""The JSON API. It gives the same rows as the commands, through the same gate as the pages."""

from ninja import Router

from reports.api import (
    advice,
    billing,
    cost,
    explore,
    job,
    login_node,
    nodes,
    pipelines,
    usage,
    waiting,
)

router = Router()
for subject in (advice, billing, cost, explore, job, login_node, nodes, pipelines, usage, waiting):
    router.add_router("", subject.router)
