"""dqx_heal drains DQX quarantine tables. Its public Python API is `dqx_heal.api`."""
