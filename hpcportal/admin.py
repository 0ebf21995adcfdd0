from django.contrib import admin
from django.http import HttpRequest

from hpcportal.models import ApiToken

admin.site.site_header = admin.site.site_title = "hpcportal admin"
admin.site.index_title = "Settings"


@admin.register(ApiToken)
class ApiTokenAdmin(admin.ModelAdmin[ApiToken]):
    """For revoking. People make their own tokens on their account page."""

    list_display = fields = readonly_fields = ("name", "user", "created")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False
