# A person's own settings, which the portal's config must not wipe.
retries: 5
set-threads:
  sum_up: 2
set-resources:
  align:
    runtime: 100
  sum_up:
    slurm_partition: debug
    mem_mb: 700
