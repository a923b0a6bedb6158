"""Chat clients: AG-UI and the Vercel AI SDK, each a view of the journal."""

from tukang.server.chat.mounted import ChatRouter
from tukang.server.chat.turns import ChatUser

__all__ = ["ChatRouter", "ChatUser"]
