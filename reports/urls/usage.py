from django.urls import path

from reports.views import clusters, groups, overview, usage

urlpatterns = [
    path("", overview.overview, name="overview"),
    path("mine/", overview.own_overview, name="own-overview"),
    path("people/<path:name>/", overview.person, name="person"),
    path("usage/", usage.usage, name="usage"),
    path("outcomes/", usage.outcomes, name="outcomes"),
    path("groups/", groups.groups, name="groups"),
    path("groups/<cluster_name>/<path:account>/", groups.group, name="group"),
    path("clusters/", clusters.clusters, name="clusters"),
    path("clusters/<cluster_name>/", clusters.cluster, name="cluster"),
    path("demand/<cluster_name>/", clusters.demand, name="demand"),
    path("year/", clusters.year, name="year"),
]
