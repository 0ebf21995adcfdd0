from django.urls import path

from reports.views import comparing, job_list, jobs, notes, series

urlpatterns = [
    path("find/", job_list.find, name="find"),
    path("jobs/", job_list.jobs, name="jobs"),
    path("jobs/<cluster_name>/<job_id>/", jobs.job, name="job"),
    path("jobs/<cluster_name>/<job_id>/series/", series.series, name="job-series"),
    path("jobs/<cluster_name>/<job_id>/leave-out/", jobs.leave_out, name="job-leave-out"),
    path("compare/", comparing.compare, name="compare"),
    path("compare/series/", comparing.series, name="compare-series"),
    path("notes/<cluster_name>/<path:account>/", notes.commonest, name="group-notes"),
]
