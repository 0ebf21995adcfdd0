from django.conf import settings
from django.http import HttpRequest


def site(request: HttpRequest) -> dict[str, object]:
    return {
        "is_demo": settings.IS_DEMO,
        "help_contact": settings.HELP_CONTACT,
        "has_oidc": bool(settings.OIDC_RP_CLIENT_ID),
    }
