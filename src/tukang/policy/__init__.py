from tukang.policy.policy import Policy, Ruling, Subject
from tukang.policy.rules import allow, ask, deny, limit
lazy from tukang.policy.matching import between
lazy from tukang.policy.provenance import from_tool, from_user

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
