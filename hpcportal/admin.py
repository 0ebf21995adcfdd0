"""The admin's pages for users and their tokens."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from hpcportal.models import ApiToken, SignInLink
from jobs.models import ClusterLogin, Lead, User
from reports.mail.history import pass_on
from reports.mail.recipients import recipient_named

admin.site.site_header = "hpcportal admin"
admin.site.site_title = "hpcportal admin"
admin.site.index_title = "Settings"
admin.site.unregister(Group)


@admin.register(ApiToken)
class ApiTokenAdmin(admin.ModelAdmin[ApiToken]):
    """For revoking. People make their own tokens on their account page."""

    list_display = ["name", "user", "state", "created", "last_used", "expires"]
    fields = ["name", "user", "state", "created", "last_used", "expires"]
    readonly_fields = ["name", "user", "state", "created", "last_used"]
    search_fields = ["name", "user__username"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiToken]:
        in_force = ApiToken.objects.in_force().filter(pk=OuterRef("pk"))
        return super().get_queryset(request).annotate(is_in_force=Exists(in_force))

    def state(self, token: Any) -> str:
        if not token.is_in_force:
            return "Ended when its user was deactivated"
        if token.has_expired:
            return "Expired"
        return "Works"


class LeadInline(admin.TabularInline[Lead, User]):
    model = Lead
    autocomplete_fields = ["account"]
    extra = 0


class LoginInline(admin.TabularInline[ClusterLogin, User]):
    model = ClusterLogin
    extra = 0


@admin.register(User)
class PortalUserAdmin(UserAdmin[User]):
    list_display = ["username", "email", "is_superuser", "is_support", "is_active", "last_login"]
    list_filter = ["is_superuser", "is_support", "is_active"]
    readonly_fields = ["outside_email", "last_login"]
    fieldsets = [
        (None, {"fields": ["username", "password", "email", "outside_email", "last_login"]}),
        ("Role", {"fields": ["is_active", "is_support", "is_superuser", "signs_in_outside"]}),
    ]
    inlines = [LeadInline, LoginInline]
    actions = ["make_sign_in_links"]

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        # Since no admin can delete themselves, one is always left.
        return obj != request.user and super().has_delete_permission(request, obj)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if change and "username" in form.changed_data:
            pass_on(recipient_named(form.initial["username"]), obj.username)
        super().save_model(request, obj, form, change)

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        recipient = recipient_named(form.instance.username)
        super().save_formset(request, form, formset, change)
        for login in recipient.names - recipient_named(recipient.name).names:
            pass_on(recipient, login)

    def delete_model(self, request: HttpRequest, obj: User) -> None:
        """Their logins are still mailed, so what held that mail back must outlive the user."""
        recipient = recipient_named(obj.username)
        for name in recipient.names:
            pass_on(recipient, name)
        super().delete_model(request, obj)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[User]) -> None:
        for user in queryset:
            self.delete_model(request, user)

    def response_change(self, request: HttpRequest, obj: User) -> HttpResponse:
        if "_sign_in_link" in request.POST:
            self._show_sign_in_link(request, obj)
            return redirect(request.path)
        return super().response_change(request, obj)

    @admin.action(description="Make a sign-in link")
    def make_sign_in_links(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            self._show_sign_in_link(request, user)

    def _show_sign_in_link(self, request: HttpRequest, user: User) -> None:
        if not user.is_active:
            self.message_user(request, f"{user} is deactivated, so gets no link.", messages.ERROR)
            return
        path = reverse("sign-in-link", args=[SignInLink.issue(user)])
        message = format_html(
            "Give {} this link. It works once, within a day: <code>{}</code>",
            user,
            request.build_absolute_uri(path),
        )
        self.message_user(request, message)
        self.log_change(request, user, "Made a sign-in link.")
