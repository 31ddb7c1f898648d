"""`python -m dqx_heal` is the `dqx-heal` command."""

from dqx_heal.cli.main import main

main()
