from django.urls import path

from reports.views import workloads

urlpatterns = [
    path("workloads/", workloads.workload_list, name="workloads"),
    path("workloads/<cluster_name>/", workloads.workload, name="workload"),
]
