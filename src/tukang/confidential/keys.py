"""Finds keys by their shape, or by the label in front of them.

Prefixes and lengths are from the rules of gitleaks (https://github.com/gitleaks/gitleaks, MIT) and from the
vendors. Lengths are lower bounds, since vendors lengthen their keys. No match holds a quote or a part of an
escape, so JSON stays JSON.
"""

import re
import string
from collections.abc import Iterator
from functools import cache

_SHAPES = r"""
      sk-(?=[\w-]{0,64}[A-Za-z0-9]{16})(?![a-z-]{1,80}(?![\w-])(?<![a-z]{20}))[\w-]{20,}  # OpenAI and others
    | sk-(?:ant|proj|svcacct|admin)-[\w-]{60,}                              # Anthropic, OpenAI
    | [sr]k_(?:live|test|prod)_[A-Za-z0-9]{10,} | whsec_[A-Za-z0-9+/=]{24,} # Stripe
    | gh[pousr]_[A-Za-z0-9]{30}\w* | github_pat_[A-Za-z0-9]{20}\w{16,}      # GitHub
    | (?:gl(?:pat|dt|rt|ptt|cbt|ft|ffct|imt|oas|soat|agent)-|GR1348941)[\w-]{20,}(?:\.[a-z0-9.]{9,12}\b)?
    | (?:xoxe\.)?(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{16,}                  # Slack
    | (?<=hooks\.slack\.com/)(?:services|workflows|triggers)/[A-Za-z0-9+/]{40,}
    | (?<=discord\.com/api/webhooks/)\d{17,20}/[\w-]{60,}
    | A(?:KIA|BIA|CCA)[A-Z0-9]{16}\b | ASIA(?![A-Z]{16}|\d{16})[A-Z0-9]{16}\b  # AWS
    | (?:ABSK|bedrock-api-key-)[A-Za-z0-9+/=]{100,}
    | AIza[\w-]{35,} | GOCSPX-[\w-]{24,} | ya29\.(?:\w\.)?[\w-]{30,}        # Google
    | [\w~.]{3}\dQ~[\w~.-]{31,}                                             # Microsoft Entra
    | (?:npm|hf|api_org|gsk|r8|ntn|lin_api|pnu|sbp|rubygems|sntryu|dckr_pat)_[A-Za-z0-9]{27}[\w-]*
    | (?:xai|pplx|pul|xkeysib|tvly(?:-dev|-prod)?)-[A-Za-z0-9]{32}[\w-]*
    | pypi-AgE[\w-]{40,}
    | SG\.[\w-]{16,32}\.[\w-]{32,}                                          # SendGrid
    | SK[0-9a-f]{32}\b | key-[0-9a-f]{32}\b(?![.-]\w) | [0-9a-f]{32}-us\d\d?\b  # Twilio, mail services
    | shp(?:at|ca|pa|ss)_[A-Za-z0-9]{32,} | sq0(?:atp|csp)-[\w-]{22,}       # Shopify, Square
    | do[opr]_v1_[0-9a-f]{64} | dapi[0-9a-f]{32}(?:-\d)? | HRKU-[\w-]{36,}  # DigitalOcean and others
    | hv[sb]\.[\w-]{90,} | [A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}            # Vault, Terraform
    | (?:glc_|sntrys_|ops_)eyJ[\w+/=]{32,} | glsa_\w{41}                    # Grafana, Sentry, 1Password
    | ATATT3[\w=-]{100,} | PMAK-[0-9a-f-]{59} | NRAK-[A-Z0-9]{27}           # Atlassian, Postman, New Relic
    | pscale_(?:tkn|pw|oauth)_[\w=-]{32,} | dp\.pt\.[A-Za-z0-9]{40,}        # PlanetScale, Doppler
    | (?:bot)?\d{8,12}:AA[\w-]{33}(?![\w-])                                 # Telegram
    | AGE-SECRET-KEY-1[A-Z0-9]{58}
    | LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJ|FQyBQUklW|PUEVOU1NI)[A-Za-z0-9+/=]{40,}  # PEM in base64
    | (?<!-)eyJ[\w-]{8,2048}+\.(?:ey[\w-]{8,}+\.[\w-]*|[\w-]*+(?:\.[\w-]{16,}+){3})  # JWT
"""
# A key starts a word, or follows an escape such as \n, %3D or a terminal's colour. It is no part of one.
_START = r"""
    (?: (?<![A-Za-z0-9\\]) | (?<=\\)(?![bfnrtu]) | (?<=\\[bfnrt]) | (?<=\\u[0-9a-fA-F]{4})
      | (?<=%[0-9A-F]{2}) | (?<=[\[;]\dm) | (?<=[\[;]\d\dm) )
"""
# No escape is this long, so the rest of a long word is passed over at once.
_INSIDE_WORD = r"(?<=[A-Za-z0-9]{6})(?P<inside>[A-Za-z0-9]{16,}+)"
_IS = r"""(?:\\*+["'])?\]?[ \t]{0,8}(?:=>|[:=,])[ \t]{0,8}(?:b?\\*+["'])?"""
_TOKEN = r"[\w.~+/-]"
# Each with a plain text that is looked for first, which is far quicker than a search.
_LABELS = [
    (
        "authorization",
        rf"authorization{_IS}(?P<scheme>bearer|basic|token|bot|api-?key) +",
        f"{_TOKEN}{{8,}}+",
    ),
    ("bearer ", "bearer +", f"{_TOKEN}{{16,}}+"),
    ("api-key", f"api-key{_IS}", f"{_TOKEN}{{16,}}+"),
    ("secret", f"secret(?:_?access)?_?key(?:{_IS}|>| +)", r"[a-z0-9+/]{40}(?![\w+/])"),
    ("session", f"session_?token(?:{_IS}|>| +)", "[a-z0-9+/]{100,}+"),
    ("accountkey=", "accountkey=", "[a-z0-9+/]{80,}+"),
]
_PLACEHOLDER = r"[xX]{8}|(?:your|YOUR)[_-]|YOUR[A-Z]{3}|[Yy]our(?:Api|Secret|Key|Token)|EXAMPLE(?:KEY)?$"
_WORDS = r"(?:(?:[A-Z]?[a-z]{2,14}+(?![a-z])|[A-Z]{2,14}+(?![A-Z]))\d?+[_./-]*+)++"
_RANDOM = r"(?i)[a-z0-9]{20}|\d[a-z]{1,8}\d{1,8}[a-z]|[a-z]\d{1,8}[a-z]{1,8}\d|[0-9a-f]{8}-[0-9a-f]{4}-"

_KEY_CHARACTERS = (string.ascii_letters + string.digits + "_-+/=.~:").encode()
_AS_RUNS = bytes(b"k"[0] if byte in _KEY_CHARACTERS else b" "[0] for byte in range(256))
_SHORTEST = b"k" * 18


@cache
def _shapes() -> re.Pattern[str]:
    return re.compile(f"{_INSIDE_WORD}|{_START}(?:{_SHAPES})", re.VERBOSE | re.ASCII)


def is_placeholder(value: str) -> bool:
    return re.search(_PLACEHOLDER, value) is not None


def shaped_keys(text: str) -> Iterator[tuple[int, int]]:
    """Only long runs of a key's characters are searched, and ordinary text has few."""
    runs = text.encode("ascii", "replace").translate(_AS_RUNS) + b" "
    end = 0
    while (start := runs.find(_SHORTEST, end)) >= 0:
        end = runs.find(b" ", start)
        for found in _shapes().finditer(text, start, end):
            if not (found["inside"] or is_placeholder(found[0])):
                yield found.span()


def labelled_keys(text: str) -> Iterator[tuple[int, int]]:
    lower = text.encode("ascii", "replace").lower().decode()
    for needle, label, value in _LABELS:
        if needle in lower:
            for found in re.finditer(f"{label}(?P<key>{value}=*+)", lower):
                start, end = found.span("key")
                if _is_credential(text[start:end], found.groupdict().get("scheme")):
                    yield start, end


def _is_credential(value: str, scheme: str | None) -> bool:
    """Rather than a number, a word of prose or a name in a program."""
    if is_placeholder(value):
        return False
    if scheme is None:
        return not re.fullmatch(rf"{_WORDS}|[\d.eE+-]+", value) and bool(re.search(_RANDOM, value))
    return not re.fullmatch(rf"{_WORDS}|\W+", value)
