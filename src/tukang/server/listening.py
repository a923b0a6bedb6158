"""Where a server listens, and the names that it answers to."""

import re
import socket
from collections.abc import Sequence

from tukang.errors import UsageError


class Listener:
    """`names` are the hosts by which clients may address the server, besides `host` and loopback."""

    def __init__(self, host: str, port: int, names: Sequence[str] = ()) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self.socket = socket.create_server((host, port), family=family)
        except OSError as error:
            raise UsageError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = f"[{host}]" if ":" in host else host
        self.url = f"http://{host}:{self.socket.getsockname()[1]}"
        self.names = {name.lower() for name in ("127.0.0.1", "localhost", "[::1]", host, *names)}

    def answers_to(self, host_header: str) -> bool:
        """Any other name may be a stranger's, pointed at this address to let their page in."""
        return not self.names.isdisjoint({host := host_header.lower(), re.sub(r":\d+$", "", host)})


def bearer_token(authorization: bytes) -> bytes | None:
    scheme, _, token = authorization.partition(b" ")
    return token if scheme.lower() == b"bearer" else None
