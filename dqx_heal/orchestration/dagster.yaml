telemetry:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 2 # each run with embedded Spark has its own JVM
    tag_concurrency_limits: # one run per table at a time
      - key: dagster/partition
        value: {applyLimitPerUniqueValue: true}
        limit: 1
