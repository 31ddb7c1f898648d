"""A person's side: the backlog, decisions, promotion to playbooks, the report, and checks of a project."""

APP_PORT = 3001
APP_URL_VARIABLE = "DQX_HEAL_REVIEW_URL"  # where Dagster's links lead, if not to that port on this machine
