import re
from typing import Any

LINK = re.compile(r"://|www\.|\w\.[a-z]{2,}/", re.IGNORECASE)


def no_links(arguments: dict[str, Any]) -> bool:
    """For `when=`. A link sent in the user's name can be phishing, and its preview can carry data out."""
    return not LINK.search(str(arguments))
