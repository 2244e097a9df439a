"""The URLs at which students' phones can reach this server, found without network traffic."""

import os
import re
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

lazy import ifaddr

from nantonac.core.errors import NantonacError
from nantonac.core.translation import N_

PUBLIC_URL_VARIABLE = "NANTONAC_PUBLIC_URL"  # Set by `serve --public-url`.

# Each pattern has prefixes of Unix interface names, then words of Windows adapter descriptions.
_VIRTUAL_NAME = re.compile(
    r"^(br-|bridge|veth|vir|vm|vbox|lx[cd]|cni|podman|u?tun|tap|wg|zt|ppp|ipsec|gpd|csco|feth)"
    r"|docker|virtual|vpn|tunnel|wintun|\btap\b|hyper-v|wireguard|tailscale|zerotier|nordlynx"
    r"|anyconnect|fortinet|juniper|sonicwall|hamachi|warp|miniport|loopback|bluetooth",
    re.IGNORECASE,
)
_WIRELESS_NAME = re.compile(r"^(wl|en0$)|wi-?fi|wireless|wlan|802\.11", re.IGNORECASE)
_WIRED_NAME = re.compile(r"^(en|eth)|ethernet|gbe", re.IGNORECASE)
_SHARED_ADDRESS_SPACE = ip_network("100.64.0.0/10")  # Tailscale's, but also some campuses'.


@dataclass(frozen=True)
class ServerAddresses:
    """The server's URLs, most likely first, or an error message if there are none."""

    addresses: tuple[str, ...] = ()  # Without a trailing slash.
    error_message: str = ""
    command: str = ""  # The command that fixes the error.


def validate_public_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable() or set(url) & set(" ?#@") or len(url) > 200:
        raise NantonacError(
            f"{url[:200]!r} cannot be the public address. Write it like https://example.org "
            "or http://192.168.1.20:8501."
        )
    return url.rstrip("/")


def get_server_addresses(host: str | None, port: int, path: str = "") -> ServerAddresses:
    """Return the URLs of a server that listens on `host` and `port`, under the base `path`."""
    host, public_url = host or "0.0.0.0", os.environ.get(PUBLIC_URL_VARIABLE)
    public_url = public_url and validate_public_url(public_url)
    # A public address with another port is a proxy's, and a proxy can reach loopback.
    if _is_loopback(host) and not (public_url and urlsplit(public_url).port != port):
        return ServerAddresses(
            error_message=N_(
                "Phones cannot reach this server, because it listens on this machine "
                "only. Stop it, and start it like this. The room will still be here."
            ),
            command=f"nantonac serve --host 0.0.0.0 --port {port}",
        )
    if public_url:
        return ServerAddresses((public_url,))
    hosts = list_interface_addresses() if host in ("0.0.0.0", "::") else [host]
    if not hosts:
        return ServerAddresses(
            error_message=N_(
                "This machine is on no network. Join the class's Wi-Fi or start a "
                "hotspot, then reload. It needs no internet."
            )
        )
    url_hosts = [f"[{name}]" if ":" in name else name for name in hosts]
    return ServerAddresses(tuple(f"http://{name}:{port}{path.rstrip('/')}" for name in url_hosts))


def list_interface_addresses() -> list[str]:
    """Return this machine's IPv4 addresses, the likeliest to reach phones first."""
    candidates = [
        (_get_interface_sort_key(adapter.nice_name, ip.ip), ip.ip)
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str) and not _is_loopback(ip.ip)
    ]
    return [address for _, address in sorted(candidates)]


def _get_interface_sort_key(name: str, address: str) -> tuple[bool, ...]:
    """Sort Wi-Fi first, then Ethernet, unknown adapters, virtual ones and link-local addresses."""
    return (
        ip_address(address).is_link_local,
        bool(_VIRTUAL_NAME.search(name)),
        not _WIRELESS_NAME.search(name),
        ip_address(address) in _SHARED_ADDRESS_SPACE,
        not _WIRED_NAME.search(name),
    )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
