from django.urls import path

from reports.views import clusters, cost, groups, job_list, jobs, overview, queue, usage, workloads

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("people/<path:name>/", overview.person, name="person"),
    path("find/", job_list.find, name="find"),
    path("jobs/", job_list.jobs, name="jobs"),
    path("jobs/<cluster_name>/<job_id>/", jobs.job, name="job"),
    path("jobs/<cluster_name>/<job_id>/series/", jobs.series, name="job-series"),
    path("workloads/<cluster_name>/", workloads.workload, name="workload"),
    path("queue/", queue.queue, name="queue"),
    path("cost/", cost.cost, name="cost"),
    path("usage/", usage.usage, name="usage"),
    path("outcomes/", usage.outcomes, name="outcomes"),
    path("groups/", groups.groups, name="groups"),
    path("groups/<cluster_name>/<path:account>/", groups.group, name="group"),
    path("notes/<cluster_name>/<path:account>/", groups.notes, name="group-notes"),
    path("clusters/", clusters.clusters, name="clusters"),
    path("clusters/<cluster_name>/", clusters.cluster, name="cluster"),
]
