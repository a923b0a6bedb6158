"""Finds the passwords in URLs."""

import re
from collections.abc import Iterator

_LOGIN = r"""(?ax)
    :// (?P<user> [\w.~%+$!*@{}<>\xc0-\u024f-]{0,256}+ ) :
    (?! \d{1,5} [^\w@!$%*^.+=~-] )                      # a port
    (?P<password> [^\s"\\/@\u3000-\u303f\uff00-\uff65]{0,256}+ (?: @ [\w!$%*+=^.\#&-]{0,64}+ (?=@) ){0,8}+ )
    @ (?! sha\d+: | v?\d+\.\d+(?:\.\d+)?+(?![\w.]) )    # the digest or version of an image or a package
"""
_TEMPLATE = r"""(?x)
    (?: [$\#%]? \{ (?! [^}]* :-[^}$] ) .* \} | \$\(.*\) | <.*> | &lt;.*&gt; | \[.*\] | '[+.].*[+.]'
      | \$ (?: [A-Z_][A-Z0-9_]* | [a-z_]+(?:[A-Z][a-z]+)* | \d ) | %(?:\(\w+\))?[sv] | %[A-Z_]+% | %7B.*%7D
    ) (?: [,;|)'] .* )?   # it stood for a port, and other text follows
    | [*.…•+?()]* | [xX]{3,} | [A-Z_]*(?:PASS|PASSWORD|TOKEN|SECRET|REDACTED)(?:_HERE)?
    | (?i: your[a-z_-]*password )
"""


def url_passwords(text: str) -> Iterator[tuple[int, int]]:
    if "@" in text and "://" in text:
        for found in re.finditer(_LOGIN, text):
            if not _is_template(found["user"], found["password"]):
                yield found.span("password")


def _is_template(user: str, password: str) -> bool:
    by_name = user in ("user", "username") and password in ("pass", "password", "pwd", "token")
    return by_name or re.fullmatch(_TEMPLATE, password) is not None
