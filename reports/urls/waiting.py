from django.urls import path

from reports.views import queue

urlpatterns = [
    path("queue/", queue.queue, name="queue"),
]
