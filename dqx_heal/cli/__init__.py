"""The `dqx-heal` command. Commands import what they need when they run, so that reading ones start quickly."""
