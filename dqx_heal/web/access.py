"""Who may use the app, and under which name."""

import hashlib
import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from starlette.requests import Request

LOOPBACK = ("localhost", "127.0.0.1", "::1")
NAME_COOKIE, MAX_NAME = "dqx_heal_reviewer", 80
Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class Access:
    token: str
    default_name: str
    hosts: tuple[str, ...] = ()  # names that the app answers to, beside those of loopback
    proxies: tuple[Network, ...] = ()  # addresses whose word on who is asking counts
    user_header: str = "X-Forwarded-Email"

    @property
    def cookie(self) -> str:
        """Browsers share cookies among ports, so each token has a name of its own."""
        return f"dqx_heal_{self._derived('cookie')[:8]}"

    @property
    def session(self) -> str:
        return self._derived("session")

    def form_token(self, request: Request) -> str:
        """Only our own pages know it."""
        return self._derived(f"form {self.proxy_user(request) or ''}")

    def _derived(self, purpose: str) -> str:
        return hmac.new(self.token.encode(), purpose.encode(), hashlib.sha256).hexdigest()

    def through_proxy(self, request: Request) -> bool:
        if not (self.proxies and request.client):
            return False
        return any(ipaddress.ip_address(request.client.host) in network for network in self.proxies)

    def proxy_user(self, request: Request) -> str | None:
        return request.headers.get(self.user_header, "").strip() or None if self.through_proxy(request) else None

    def reviewer(self, request: Request) -> str:
        typed = unquote(request.cookies.get(NAME_COOKIE, ""))[:MAX_NAME]
        return self.proxy_user(request) or typed or self.default_name

    def is_signed_in(self, request: Request) -> bool:
        return bool(self.proxy_user(request)) or same(request.cookies.get(self.cookie, ""), self.session)

    def refusal(self, request: Request) -> str | None:
        """Why the request may not be answered, whoever sent it."""
        headers = request.headers
        forwarded = headers.get("x-forwarded-host") if self.through_proxy(request) else None
        host = (forwarded or headers.get("host", "")).lower()
        if _name_in(host) not in (*LOOPBACK, *self.hosts):
            return "This app does not answer to that host name. Whoever starts it can add the name with --allow-host."
        follows_a_link = request.method == "GET" and headers.get("sec-fetch-dest", "document") == "document"
        foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        foreign |= "origin" in headers and headers["origin"].lower().partition("://")[2] != host
        return "Requests from other sites are refused." if foreign and not follows_a_link else None


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname if "@" not in host else None
    except ValueError:
        return None


def same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
