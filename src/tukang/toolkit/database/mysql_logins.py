"""Which MySQL and MariaDB logins the tools accept."""

import re

from tukang.errors import ToolError

READER = frozenset({"USAGE", "SELECT", "SHOW VIEW"})
WRITER = READER | {"INSERT", "UPDATE", "DELETE", "PROCESS"}
ANONYMOUS_FIRST = (
    "On the server's own machine, a stock MariaDB takes a login for its anonymous user, unless the login"
    " was created as NAME@localhost."
)
_LIMITED_LOGINS = (
    "An administrator can create limited ones, with the client's host in place of localhost."
    " To read: CREATE USER reader@localhost IDENTIFIED BY '…'; GRANT SELECT ON your_database.* TO"
    " reader@localhost; To write: CREATE USER writer@localhost IDENTIFIED BY '…'; GRANT SELECT, INSERT,"
    " UPDATE, DELETE ON your_database.* TO writer@localhost; GRANT PROCESS ON *.* TO writer@localhost;"
)
_TO_PUBLIC = re.compile(r".* TO [`\"]?PUBLIC[`\"]?")
_ON_SCRATCH = re.compile(r"GRANT [A-Z_ ,]+ ON [`\"]test(\\_%)?[`\"]\.\* TO \S+")
# The server runs what is in a /*! or /*M! comment.
_PLAIN_STATEMENT = re.compile(
    r"(?>[\s(]|#[^\n]*|--(?=\s)[^\n]*|/\*(?!M?!).*?\*/)*+"
    r"(SELECT|WITH|VALUES|SHOW|DESC|DESCRIBE|EXPLAIN|INSERT|UPDATE|DELETE|REPLACE)\b",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)


def check(grants: list[str], allowed: frozenset[str], database: str, sql: str) -> None:
    """A stock MariaDB lets everybody do anything in `test` and `test_…`.

    Such a login gets only statements of the kinds that cannot leave their transaction.
    """
    for grant in grants:
        found = re.match(r"GRANT ([A-Z_ ,]+?) ON ", re.sub(r" \([^()]*\)", "", grant))
        held = set(found[1].split(", ")) if found else {"a role"}
        if "WITH GRANT OPTION" in grant:
            held.add("GRANT OPTION")
        if not (excess := ", ".join(sorted(held - allowed))):
            continue
        refusal = f"The login has {excess}, which is more than this tool may have, so it is refused."
        if not _TO_PUBLIC.fullmatch(grant):
            raise ToolError(refusal, _LIMITED_LOGINS)
        if not _ON_SCRATCH.fullmatch(grant) or re.fullmatch(r"(?i)test(_.*)?", database):
            raise ToolError(refusal, f"It has that through PUBLIC. An administrator can revoke this: {grant}")
        if sql and not _PLAIN_STATEMENT.match(sql):
            raise ToolError("The statement is not authorized.", "Give one SELECT, INSERT, UPDATE or DELETE.")
    if "PROCESS" in allowed and not any(re.match(r"GRANT [A-Z ,]*PROCESS", grant) for grant in grants):
        raise ToolError("The login needs the PROCESS privilege, to count the rows changed.", _LIMITED_LOGINS)
