import base64
import json
import random
import string
import textwrap
import time

import pytest

from tukang.confidential import REMOVED, scrub, scrub_keys

CHANCE = random.Random(1)


def made_up(size, alphabet=string.ascii_letters + string.digits):
    return "".join(CHANCE.choices(alphabet, k=size))


KEYS = [
    *(prefix + made_up(36) for prefix in ("sk_live_", "rk_test_", "whsec_", "ghp_", "gho_", "ghs_", "npm_")),
    *(prefix + made_up(48) for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "gsk_", "xai-", "ya29.")),
    f"github_pat_{made_up(22)}_{made_up(59)}",
    f"glpat-{made_up(20)}",
    f"xoxb-1234567890-1234567890123-{made_up(24)}",
    f"xapp-1-A012345-1234567890-{made_up(40)}",
    "AKIA" + made_up(16, string.ascii_uppercase + "234567"),
    "ASIA2" + made_up(15, string.ascii_uppercase),
    f"AIza{made_up(35)}",
    f"pypi-AgEIcHlwaS5vcmc{made_up(60)}",
    f"hf_{made_up(34, string.ascii_letters)}",
    f"SG.{made_up(22)}.{made_up(43)}",
    f"eyJ{made_up(17)}.eyJ{made_up(40)}.{made_up(43)}",
    f"123456789:AA{made_up(33)}",
]
BODY = textwrap.wrap(base64.b64encode(CHANCE.randbytes(400)).decode(), 64)
BEGIN, END = (f"-----{word} RSA PRIVATE KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize("key", KEYS, ids=lambda key: key[:8])
@pytest.mark.parametrize("around", ["{}", "KEY={}\n", "a\n{}.", "密钥{}。", "?k%3D{}&b", "\x1b[32m{}\x1b[0m"])
def test_a_key_is_removed_and_nothing_else(key, around):
    assert scrub_keys(around.format(key)) == around.format(REMOVED)
    assert json.loads(scrub(json.dumps(around.format(key)))) == around.format(REMOVED)


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("authorization: bearer {}", "abcdef123456"),
        ("AUTHORIZATION: BASIC {}", "dXNlcjpwYXNz"),
        ('{{"Authorization": "Token {}"}}', made_up(40)),
        ("[(b'proxy-authorization', b'Basic {}')]", "YTpodW50ZXIyMg=="),
        ("use Bearer {} for it", made_up(30)),
        ("X-Api-Key: {}", made_up(32)),
        ("aws_secret_access_key = {}", made_up(20) + "/" + made_up(19)),
        ('"SecretAccessKey": "{}",', made_up(40)),
        ("postgresql://app:{}@db/x, bob@acme.test", "hunter2"),
        ("redis://:{}@10.0.0.1:6379", "p,a@ss#1"),
        ("amqp://{{user}}:{}@queue", "12345"),
        ("smtp://bob@acme.test:{}@mail", "$ecret1é"),
    ],
)
def test_a_labelled_secret_is_removed(around, secret):
    assert scrub(around.format(secret)) == around.format(REMOVED)
    assert json.loads(scrub(json.dumps(around.format(secret), ensure_ascii=False))) == around.format(REMOVED)


def test_scrub_keys_leaves_passwords():
    assert scrub_keys("postgresql://app:hunter2@db") == "postgresql://app:hunter2@db"


@pytest.mark.parametrize(
    "lines",
    [
        [BEGIN, *BODY, END],
        [BEGIN, *BODY[:3], BODY[3][:20]],
        [*BODY[2:], END],
        [BEGIN, "Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{'AB12' * 8}", "", *BODY, END],
        [BEGIN.replace("RSA", "OPENSSH"), *BODY, END.replace("RSA", "OPENSSH")],
        ["-----BEGIN PGP PRIVATE KEY BLOCK-----", "", *BODY, "=aB1c", "-----END PGP PRIVATE KEY BLOCK-----"],
    ],
    ids=range(6),
)
@pytest.mark.parametrize("between", ["\n", "\r\n", " ", "\\n", '\\n" +\n    "', "\n> ", "\nkey.txt:12: "])
def test_a_private_key_is_removed(lines, between):
    if len(lines[-1]) == 20 and between.strip() not in ("", "\\n"):
        lines = lines[:-1]
    text = f"before\n{between.join(lines)}\nafter"
    escaped = json.dumps(text).replace("/", "\\/").replace("+", "\\u002B")
    for clean in scrub_keys(text), json.loads(scrub(json.dumps(text))), json.loads(scrub(escaped)):
        assert not any(line[:10] in clean or line[-10:] in clean for line in BODY)
        assert clean.startswith("before\n") and clean.endswith("\nafter")
        assert clean.count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"mysql://app:{template}@db/x"
            for template in [
                "{pw}",
                "${PW}",
                "$PW",
                "$(PW)",
                "{{pw}}",
                "%s",
                "%(pw)s",
                "%PW%",
                "<password>",
                "#{pw}",
                "***",
                "'+pw+'",
            ]
        ),
        "scheme://user:password@host",
        "oci://debian:13@sha256:0a1b",
        "[a](http://a.test:81)[b](mailto:amy@a.test)",
        "http://a.test:8080联系amy@a.test",
        "地址：http://a.test；联系:amy@a.test",  # noqa: RUF001
        "['http://db:5432','amy@a.test']",
        "http://{host}:{port},amy@a.test",
        "<td>http://a.test:80</td><td>amy@a.test</td>",
        "ghp_" + "x" * 36,
        "sk-your-api-key-goes-here-0123456789abcdef",
        "sk-learn-internationalization-notes",
        "task-0123456789abcdef0123456789abcdef",
        "hf_hub_download_with_retries_and_a_cache npm_config_registry_of_the_project",
        "Authorization: Bearer YOUR_ACCESS_TOKEN",
        "Authorization: Bearer $TOKEN, or Authorization: Basic credentials",
        'headers["Authorization"] = f"Bearer {token}"',
        "the bearer authentication/authorization scheme, bearer bonds-2024-series-A",
        '{"x-api-key": settings.anthropic_api_key, "api-key": 12345678901234567890123}',
        f'if text.startswith("{BEGIN}"):\n    loadPrivateKeyFromText(text, "{END}")',
        f"{BEGIN}\n...\n{END}",
        "\n".join(["-----BEGIN CERTIFICATE-----", *BODY, "-----END CERTIFICATE-----"]),
    ],
    ids=lambda text: text[:40],
)
def test_text_without_a_secret_is_left_alone(text):
    assert scrub(text) == text


PIECES = [*KEYS[::3], BEGIN, END, BODY[0], "://a:", "@", "bearer ", "Authorization: Basic ", "api-key", "eyJ"]
PIECES += ["pm_" + made_up(36), "sk-", "glpat-", *"\\\n\"'/+:=é\0 "]


def test_json_stays_json():
    chance = random.Random(2)
    for _ in range(1000):
        texts = ["".join(chance.choices(PIECES, k=chance.randrange(6))) for _ in range(4)]
        value = [texts[0], None, 10**50, {texts[1]: -1.5e300}, texts[2], True, texts[3]]
        clean = scrub(json.dumps(value, ensure_ascii=chance.random() < 0.5))
        assert [type(item) for item in json.loads(clean)] == [type(item) for item in value]


@pytest.mark.parametrize("piece", [*PIECES[-25:], "://a:{", "_eyJ", "eyJabcdefgh.ey_", "a"], ids=repr)
def test_repetition_takes_no_quadratic_time(piece):
    started = time.thread_time()
    scrub(f"{BEGIN} authorization: bearer {piece * (200_000 // len(piece))}@ {END}")
    assert time.thread_time() - started < 3
