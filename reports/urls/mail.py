from django.urls import path

from reports.views import mail

urlpatterns = [
    path("mail/<int:pk>/", mail.mail, name="mail"),
    path("mail/unsubscribe/<token>", mail.unsubscribe, name="unsubscribe"),
]
