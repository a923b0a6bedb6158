from tukang.policy.matching import between
from tukang.policy.policy import Policy, Ruling, Subject
from tukang.policy.provenance import from_tool, from_user
from tukang.policy.rules import allow, ask, deny, limit

__all__ = [
    "Policy",
    "Ruling",
    "Subject",
    "allow",
    "ask",
    "between",
    "deny",
    "from_tool",
    "from_user",
    "limit",
]
