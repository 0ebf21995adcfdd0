from django.urls import path

from reports.views import pipelines

urlpatterns = [
    path("pipelines/", pipelines.pipeline_list, name="pipelines"),
    path("pipelines/<cluster_name>/<pipeline_run>/", pipelines.pipeline, name="pipeline"),
]
