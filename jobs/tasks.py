"""Celery's two tasks. Their names are public."""

from celery import shared_task

from jobs.polling import runner, schedule

MIN_EXPIRY_SECONDS = 30


@shared_task(name="hpcportal.dispatch_polls")
def dispatch_polls() -> None:
    for due in schedule.take_due_polls():
        # One that no worker took in time is dropped, as the next is about to be sent.
        expiry_seconds = max(schedule.handover_seconds(due), MIN_EXPIRY_SECONDS)
        poll.apply_async((due.pk, str(due)), expires=expiry_seconds)


@shared_task(name="hpcportal.poll")
def poll(poll_id: int, label: str = "") -> None:
    runner.run_poll_and_log(poll_id, label)
