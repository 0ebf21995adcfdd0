from django.urls import path

from reports.views import nodes

urlpatterns = [
    path("nodes/<str:cluster_name>/", nodes.nodes, name="nodes"),
    # A node's name comes from a log, and may hold a slash.
    path("nodes/<str:cluster_name>/<path:node_name>/", nodes.node, name="node"),
]
