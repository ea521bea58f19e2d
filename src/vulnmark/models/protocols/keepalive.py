"""A connection is silent while a model thinks, and routers drop silent connections within minutes."""

import socket
from typing import Any

_PROBE_EVERY_S = 60

SOCKET_OPTIONS = [(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)] + [
    (socket.IPPROTO_TCP, getattr(socket, name), _PROBE_EVERY_S)
    # macOS has its own name for the first.
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")
    if hasattr(socket, name)
]


def open_socket(address_info: tuple[Any, ...]) -> socket.socket:
    opened = socket.socket(*address_info[:3])
    for option in SOCKET_OPTIONS:
        opened.setsockopt(*option)
    return opened
