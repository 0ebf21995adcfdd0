"""Signs readers in. Release 1.1 runs this too, so it uses only what both versions have."""

import json

from django.db.models import Count
from django.test import Client

from jobs.models import Job, User


def print_the_busiest(count):
    """Print each reader's session and pages."""
    runs_by_user = Job.objects.values("user").annotate(runs=Count("*"))
    people = []
    for row in runs_by_user.order_by("-runs", "user")[:count]:
        job = Job.objects.filter(user=row["user"], state="COMPLETED").latest("until", "job_id")
        client = Client()
        user, _ = User.objects.get_or_create(username=job.user)
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        pages = {
            "overview": "/",
            "job list": "/jobs/",
            "job report": job.get_absolute_url(),
            "queue": "/queue/",
            "usage": "/usage/",
            "group": f"/groups/alpha/{job.account}/",
        }
        people.append({"session": client.session.session_key, "pages": pages})
    print(json.dumps(people))
