"""Telling someone when a delivery quarantines too much."""

import json
import os
import smtplib
import ssl
import urllib.request
from email.message import EmailMessage

from dqx_heal.settings.dataset import Alerts, Email

TIMEOUT_SECONDS = 20


def breach(alerts: Alerts, quarantined: int, checked: int) -> str:
    """What is wrong, or nothing."""
    if alerts.max_quarantined is not None and quarantined > alerts.max_quarantined:
        return f"{quarantined} of {checked} rows were quarantined; the limit is {alerts.max_quarantined}"
    if alerts.max_rate is not None and quarantined > alerts.max_rate * checked:
        return f"{quarantined / checked:.1%} of {checked} rows were quarantined; the limit is {alerts.max_rate:.1%}"
    return ""


def send_alert(alerts: Alerts, text: str) -> str:
    """Returns a remark on any channel that failed. The webhook's address is a secret, so errors go by kind."""
    failures = []
    try:
        if alerts.webhook_env:
            _post(os.environ[alerts.webhook_env], text)
    except (OSError, KeyError, ValueError) as error:
        failures.append(f" (the webhook in {alerts.webhook_env} failed: {type(error).__name__})")
    try:
        if alerts.email:
            _mail(alerts.email, text)
    except (OSError, KeyError) as error:
        failures.append(f" (the email failed: {type(error).__name__})")
    return "".join(failures)


def _post(url: str, text: str) -> None:
    request = urllib.request.Request(url, json.dumps({"text": text}).encode(), {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS).close()


def _mail(email: Email, text: str) -> None:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = email.sender, ", ".join(email.to), text
    message.set_content(text)
    with smtplib.SMTP(email.host, email.port, timeout=TIMEOUT_SECONDS) as server:
        if email.starttls:
            server.starttls(context=ssl.create_default_context())
        if email.user:
            server.login(email.user, os.environ[email.password_env])
        server.send_message(message)
