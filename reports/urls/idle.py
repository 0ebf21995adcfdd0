from django.urls import path

from reports.views import idle

urlpatterns = [
    path("idle/", idle.idle, name="idle"),
]
