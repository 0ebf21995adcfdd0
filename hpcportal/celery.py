"""The Celery app: `celery -A hpcportal worker` and `celery -A hpcportal beat`."""

import os
import sys
from typing import Any

from celery import Celery, signals
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from hpcportal.schema import prepare

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hpcportal.settings")
DISPATCH_SECONDS = 5

app = Celery("hpcportal", include=["jobs.tasks"])
app.conf.update(
    broker_url=settings.REDIS_URL,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_default_queue="hpcportal",
    task_ignore_result=True,
    # Polls mostly wait, so threads suit them. With so many, a hung cluster holds up no other.
    worker_pool="threads",
    worker_concurrency=24,
    worker_prefetch_multiplier=1,
    worker_hijack_root_logger=False,
    # When each poll is due is in the database, so beat has nothing to remember.
    beat_scheduler="celery.beat:Scheduler",
    beat_schedule={
        "dispatch": {
            "task": "hpcportal.dispatch_polls",
            "schedule": DISPATCH_SECONDS,
            "options": {"expires": 30},
        },
    },
)


@signals.worker_init.connect
@signals.beat_init.connect
def check_setup(**kwargs: Any) -> None:
    try:
        if not settings.REDIS_URL:
            raise ImproperlyConfigured(
                "Celery needs HPCPORTAL_REDIS_URL. Without it, `hpcportal serve` polls by itself."
            )
        prepare()
    except ImproperlyConfigured as error:
        sys.exit(f"hpcportal: {error}")
