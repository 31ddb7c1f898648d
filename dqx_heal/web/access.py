"""Decides who may use the review app, and under which name their decisions are recorded."""

import hashlib
import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from starlette.requests import Request

LOOPBACK = ("localhost", "127.0.0.1", "::1")
NAME_COOKIE = "dqx_heal_reviewer"
MAX_NAME = 80
Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class Access:
    """People sign in with the app's token, or through a trusted proxy that names them in a header."""

    token: str
    default_name: str
    hosts: tuple[str, ...] = ()  # the host names that the app answers to, besides those of loopback
    proxies: tuple[Network, ...] = ()  # requests from these addresses may name the user and the host
    user_header: str = "X-Forwarded-Email"

    @property
    def cookie(self) -> str:
        """The name of the session cookie. It depends on the token, because browsers share cookies among ports."""
        return f"dqx_heal_{self._derive_secret('cookie')[:8]}"

    @property
    def session(self) -> str:
        """The value of the session cookie."""
        return self._derive_secret("session")

    def form_token(self, request: Request) -> str:
        """Return the secret that our forms carry, so that another site cannot post one."""
        return self._derive_secret(f"form {self.proxy_user(request) or ''}")

    def _derive_secret(self, purpose: str) -> str:
        return hmac.new(self.token.encode(), purpose.encode(), hashlib.sha256).hexdigest()

    def through_proxy(self, request: Request) -> bool:
        if not (self.proxies and request.client):
            return False
        return any(ipaddress.ip_address(request.client.host) in network for network in self.proxies)

    def proxy_user(self, request: Request) -> str | None:
        """Return the user whom a trusted proxy has signed in, if any."""
        if not self.through_proxy(request):
            return None
        return request.headers.get(self.user_header, "").strip() or None

    def reviewer(self, request: Request) -> str:
        """Return the name to record decisions under."""
        typed_name = unquote(request.cookies.get(NAME_COOKIE, ""))[:MAX_NAME]
        return self.proxy_user(request) or typed_name or self.default_name

    def is_signed_in(self, request: Request) -> bool:
        return bool(self.proxy_user(request)) or matches_secret(request.cookies.get(self.cookie, ""), self.session)

    def refusal(self, request: Request) -> str | None:
        """Return why the request must be refused even if its sender is signed in, or None."""
        headers = request.headers
        forwarded = headers.get("x-forwarded-host") if self.through_proxy(request) else None
        host = (forwarded or headers.get("host", "")).lower()
        if not self.answers_to(_without_port(host)):
            return "This app does not answer to that host name. Whoever starts it can add the name with --allow-host."
        follows_a_link = request.method == "GET" and headers.get("sec-fetch-dest", "document") == "document"
        is_cross_site = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        has_other_origin = "origin" in headers and headers["origin"].lower().partition("://")[2] != host
        if (is_cross_site or has_other_origin) and not follows_a_link:
            return "Requests from other sites are refused."
        return None

    def answers_to(self, host_name: str | None) -> bool:
        return host_name in (*LOOPBACK, *self.hosts)


def _without_port(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname if "@" not in host else None
    except ValueError:
        return None


def matches_secret(given: str, secret: str) -> bool:
    """Compare with a secret in constant time."""
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
