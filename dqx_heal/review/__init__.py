"""A person's side: the backlog, decisions, promotion to playbooks, the report, and checks of a project."""
