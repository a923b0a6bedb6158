import codecs
import re

import pytest
from support import outcomes, tukang

from tukang import Config, TukangError, UsageError, tool
from tukang.testing import ScriptedModel, ScriptedServer, call

CLEAN = """\
instructions = '''Baca ini,
lalu jawab: é'''
journal = "state/runs.db"

[model]
name = "ollama:small"
base_url = "${ADDRESS:-http://127.0.0.1:9/v1}"
timeout = 5

[limits]
calls = 7

[tools]
calculate = true
files = { root = ".", write = true }

[[policy.rules]]
deny = ["write_file", "edit_file"]
arguments = { path = "private/*" }

[[policy.limits]]
tool = "*"
rate = "9/hour"
"""


def written(folder, text, name="agent.toml"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def summary(agent):
    setup = agent.setup
    return (
        agent.instructions,
        agent.model.spec,
        setup.limits,
        [*setup.tools],
        repr(setup.policy.rules),
        setup.journal.path,
    )


@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_a_file_from_a_windows_editor_loads_the_same(tmp_path, bom, encoding):
    clean = Config(written(tmp_path, CLEAN)).agent()
    saved = written(tmp_path, bom + CLEAN.replace("\n", "\r\n").encode(encoding), "saved.toml")
    assert summary(Config(saved).agent()) == summary(clean)
    assert summary(clean)[:2] == ("Baca ini,\nlalu jawab: é", "ollama:small")
    assert clean.setup.journal.path == tmp_path / "state/runs.db" and clean.setup.limits.calls == 7


def test_its_rules_hold_and_file_tools_cannot_touch_it(tmp_path):
    path = written(tmp_path, CLEAN)
    writes = [call("write_file", path=name, content="x") for name in ("agent.toml", "private/a", "a")]
    run = Config(path).agent(model=ScriptedModel(*writes, "end")).run_sync("go")
    assert outcomes(run) == ["denied", "denied", "ok"] and path.read_text() == CLEAN


def test_ranges_fields_and_tools_of_ones_own(tmp_path):
    def pay(order: dict[str, int], folder: str = "a"): ...

    rule = '[[policy.rules]]\nallow = "pay"\narguments = { order.total = { max = 10 }, folder = "a" }'
    model = ScriptedModel([call("pay", order={"total": total}) for total in (10, 11)])
    run = Config(written(tmp_path, rule)).agent([tool(pay, risk="high")], model=model).run_sync("go")
    assert outcomes(run) == ["ok"] and run.pending[0].arguments["order"] == {"total": 11}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("instructions", "instruction", "instruction: unknown key. Did you mean 'instructions'?"),
        ("write = true", "wirte = true", "tools.files.wirte: unknown key. Did you mean 'write'?"),
        ("write = true", 'write = "false"', "tools.files.write: must be a valid boolean"),
        ('root = ".", ', "", "tools.files.root: is required"),
        ("calls = 7", "calls = -7", "limits: The limit calls must be a positive"),
        ("timeout = 5", "timout = 5", "model.timout: unknown key. Did you mean 'timeout'?"),
        (":-http://127.0.0.1:9/v1", "", "model.base_url: needs the environment variable ADDRESS"),
        ('"edit_file"', '"send_email"', "policy.rules[1]: 'send_email' matches no tool"),
        ('tool = "*"', 'tool = "db_*"', "policy.limits[1]: 'db_*' matches no tool"),
        ("deny =", "dney =", "policy.rules[1].dney: unknown key. Did you mean 'deny'?"),
        ("deny =", 'ask = "*"\ndeny =', "exactly one of allow, ask and deny"),
        ("{ path =", "{ pth =", "'pth'"),
        ("[[policy.rules]]", "[[policy.rule]]", "policy.rule: unknown key. Did you mean 'rules'?"),
        ('"."', '"C:\\Users"', "line 15"),
        ('"."', '"a\\u0000"', "tools.files.root: holds a NUL"),
        pytest.param("= 7", "= " + "9" * 5000, "a number that is too large", id="long"),
        pytest.param("= 7", "= 0x" + "f" * 5000, "limits.calls: has more than 100 digits", id="hex"),
        pytest.param("= 7", "= " + "[" * 40 + "]" * 40, "nests deeper than 32", id="deep"),
        pytest.param("= 7", "= " + "[" * 5000 + "]" * 5000, "nests deeper than 32", id="deeper"),
        ("timeout = 5", "timeout = 1e999", "a number that is too large"),
        ("timeout = 5", "timeout = nan", "model.timeout: must be a number"),
    ],
)
def test_a_mistake_names_its_key(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        Config(written(tmp_path, CLEAN.replace(old, new))).agent()


def test_a_variable_that_is_not_utf8_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("ADDRESS", "http://127.0.0.1:9/\udcff")
    with pytest.raises(UsageError, match=r"model\.base_url: takes a variable whose bytes are not UTF-8"):
        Config(written(tmp_path, CLEAN)).agent()


EVERY_KEY = """\
model = { name = "ollama:small", base_url = "http://127.0.0.1:9/v1", timeout = 5 }
instructions = "Be brief."
max_steps = 3
journal = "runs.db"
limits = { calls = 7, timeout = 9, tokens = 1000 }
[tools]
calculate = true
files = { root = ".", write = true }
email = { url = "smtp://127.0.0.1:9", sender = "a@acme.test", allowed_recipients = ["@acme.test"] }
[policy]
default_deny = true
approval_expires = 60
limits = [{ tool = "*", rate = "9/hour", per_principal = true }]
[[policy.rules]]
allow = "write_file"
risk = "medium"
roles = "clerk"
label = "reports"
arguments = { path = "a/*", content = { from_user = true, also = "b" } }
[[policy.rules]]
ask = "calculate"
arguments = { expression = { min = 1, max = 2 } }
"""
VALUE = re.compile(r'(?<== )("[^"]*"|\w+|\{[^{}]*\})')
ODD = [
    '""',
    '"x"',
    '"~nobody-here/x"',
    '"."',
    f'"{"x" * 5000}"',
    '"${UNSET}"',
    '"[\\\\"',
    "true",
    "0",
    "-1",
    "0.5",
]
ODD += [
    "9" * 30,
    "inf",
    "-inf",
    "2027-01-31",
    "07:30:00",
    "[]",
    "[[]]",
    '[1, "x"]',
    "{}",
    "{ x = 1 }",
    "[{}]",
]


@pytest.mark.parametrize("odd", ODD, ids=lambda odd: odd[:20])
def test_any_value_at_any_key_is_taken_or_refused(tmp_path, monkeypatch, odd):
    monkeypatch.setenv("TUKANG_MODEL", "ollama:small")
    assert "send_email" in Config(written(tmp_path, EVERY_KEY)).agent().setup.tools
    for value in VALUE.finditer(EVERY_KEY):
        text = EVERY_KEY[: value.start()] + odd + EVERY_KEY[value.end() :]
        try:
            assert Config(written(tmp_path, text)).agent().setup.tools
        except TukangError as error:
            assert str(error)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        Config(written(tmp_path, CLEAN.encode("cp1252")))


def test_init_writes_a_file_that_runs_and_is_loaded_only_when_named(tmp_path):
    assert [tukang("init", cwd=tmp_path).returncode for _ in range(2)] == [0, 2]
    path = tmp_path / "tukang.toml"
    path.write_text(path.read_text().replace("# journal", "journal"))
    with ScriptedServer("end", repeat=True) as server:
        assert tukang("run", "unnamed", server=server, cwd=tmp_path).stdout == "end\n"
        assert tukang("run", "named", "--config", path, server=server).stdout == "end\n"
    assert ["Be brief" in str(request) for request in server.requests] == [False, True]
    assert tukang("runs", "--config", path).stdout.split()[4:] == ["named"]


def test_all_that_the_template_suggests_is_valid(tmp_path, monkeypatch):
    tukang("init", cwd=tmp_path)
    text = re.sub(r"(?m)^# (?=\[|\w+ = )", "", (tmp_path / "tukang.toml").read_text())
    text = re.sub(r"(?s)\[mcp.issues\].*?\n\n", "", text)  # Its server is made up.
    (tmp_path / "docs").mkdir()
    (tmp_path / "a.db").touch()
    monkeypatch.setenv("DATABASE_URL", "sqlite:///a.db")
    monkeypatch.setenv("SMTP_URL", "smtp://127.0.0.1:9")
    assert "send_email" in Config(written(tmp_path, text)).toolbox().setup.tools
