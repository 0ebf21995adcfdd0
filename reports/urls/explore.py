from django.urls import path

from reports.views import explore, saved_questions

urlpatterns = [
    path("explore/", explore.explore, name="explore"),
    path("groups/explore/", explore.explore, {"is_under_groups": True}, name="explore-groups"),
    path("explore/saved/", saved_questions.save, name="save-question"),
    path("explore/saved/<int:pk>/", saved_questions.change, name="saved-question"),
]
