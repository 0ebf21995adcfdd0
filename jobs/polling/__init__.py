"""One poll function per source. Celery, the built-in loop and `poll` all go through `runner`."""
