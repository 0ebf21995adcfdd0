"""When will a job start? Only periodic work and replays import this, as it loads numpy."""
