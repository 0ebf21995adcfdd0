"""One poll function per source. Celery, the built-in loop and `hpcportal poll` all call them through `runner`."""
