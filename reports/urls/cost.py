from django.urls import path

from reports.views import cost

urlpatterns = [
    path("cost/", cost.cost, name="cost"),
]
