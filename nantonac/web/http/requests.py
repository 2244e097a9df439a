"""Request helpers: the base path, origin and connection checks, body limits and cookies."""

from collections.abc import Mapping
from typing import Literal
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response

from nantonac.core.translation import negotiate_language

LANGUAGE_COOKIE = "nantonac-language"
NO_STORE_HEADERS = {"Cache-Control": "no-store"}
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")

_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via")


def get_base_path() -> str:
    """Return `server.baseUrlPath` with a leading and a trailing slash."""
    return f"/{st.get_option('server.baseUrlPath').strip('/')}/".replace("//", "/")


def get_request_language(request: Request) -> str:
    """Return the language that the visitor selected, or else the browser's."""
    browser_tags = request.headers.get("accept-language", "")[:200].split(",")
    return negotiate_language([request.cookies.get(LANGUAGE_COOKIE, ""), *browser_tags])


def is_cross_origin(headers: Headers) -> bool:
    if "origin" not in headers:
        return False
    origin = headers["origin"]
    allowed_origins = st.get_option("server.corsAllowedOrigins")
    return origin.partition("://")[2] != headers.get("host") and origin not in allowed_origins


def is_private_connection(headers: Mapping[str, str], address: str | None) -> bool:
    """Return whether the page was loaded over HTTPS, or on this machine without a proxy."""
    origin = urlsplit(headers.get("Origin", ""))
    is_proxied = any(name in headers for name in _PROXY_HEADERS)
    is_local = address in (None, *LOOPBACK_HOSTS) and origin.hostname in LOOPBACK_HOSTS
    return origin.scheme == "https" or (is_local and not is_proxied)


async def read_limited_body(request: Request, max_bytes: int) -> bytes | None:
    """Return the body, or None if it exceeds `max_bytes` or the request is cross-origin."""
    if is_cross_origin(request.headers):
        return None
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            return None
    return body


def set_cookie(
    request: Request,
    response: Response,
    name: str,
    value: str,
    same_site: Literal["lax", "strict"],
    max_age_seconds: int | None = None,
) -> None:
    """Set an HttpOnly cookie, which is also Secure if the request was made over HTTPS."""
    schemes = (
        request.url.scheme,
        request.headers.get("x-forwarded-proto", "").partition(",")[0].strip(),
        request.headers.get("origin", "").partition(":")[0],
    )
    response.set_cookie(
        name,
        value,
        max_age=max_age_seconds,
        path=get_base_path(),
        secure="https" in schemes,
        httponly=True,
        samesite=same_site,
    )
