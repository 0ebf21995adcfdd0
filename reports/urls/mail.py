from django.urls import path

from reports.views import follow_up, mail

urlpatterns = [
    path("follow-up/", follow_up.follow_up, name="follow-up"),
    path("mail/<int:pk>/", mail.mail, name="mail"),
    path("mail/unsubscribe/<path:token>", mail.unsubscribe, name="unsubscribe"),
]
