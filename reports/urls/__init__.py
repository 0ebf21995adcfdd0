"""The pages of every subject."""

from reports.urls import (
    advice,
    billing,
    cost,
    explore,
    idle,
    job,
    mail,
    nodes,
    pipelines,
    usage,
    waiting,
)

urlpatterns = [
    *advice.urlpatterns,
    *billing.urlpatterns,
    *cost.urlpatterns,
    *explore.urlpatterns,
    *idle.urlpatterns,
    *job.urlpatterns,
    *mail.urlpatterns,
    *nodes.urlpatterns,
    *pipelines.urlpatterns,
    *usage.urlpatterns,
    *waiting.urlpatterns,
]
