"""Runs the real engine, on a model too small to be right: only the form of its replies is checked."""

import asyncio
import json
import subprocess
import sys

import psutil
import pytest
from support import eventually

from tukang.errors import MissingExtraError, ModelError, UsageError
from tukang.messages import Assistant, Call, Definition, Request, Result, Results, User
from tukang.models.local import engine as local_engine
from tukang.models.local import model as local
from tukang.models.local.model import Local, is_looping
from tukang.models.local.template import Template
from tukang.support.threads import wait_for

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HELLO = Request([User("Hi")])
STORY = Request([User("Write a very long story about a dragon.")])
COLOUR = {"properties": {"colour": {"enum": ["red", "blue"]}}, "required": ["colour"]}
IMPOSSIBLE = {"properties": {"a": {"$ref": "#/nowhere"}}, "required": ["a"]}
TOOL_TEMPLATE = """{% for tool in tools or [] %}{{ tool.function.name }} {% endfor %}
{% for m in messages %}<|im_start|>{{ m.role }} {{ m.content }}{% for call in m.tool_calls %}
<tool_call>{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments|tojson }}}</tool_call>
{% endfor %}<|im_end|>{% endfor %}"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("RAYON_NUM_THREADS", "CANDLE_NUM_THREADS"):  # Spinning threads crawl on a busy machine.
            patch.setenv(name, "1")
        folder = tmp_path_factory.mktemp("models")
        wait_for(small(folder, 1).reply(HELLO))
        yield folder
        wait_for(small(folder).close())


def small(cache, max_tokens=8):
    return Local(SMALL, quantisation="Q8_0", max_tokens=max_tokens, cache=cache)


def engines():
    return [child for child in psutil.Process().children() if "tukang.models.local.worker" in command(child)]


def command(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@pytest.fixture
def tool_template(cache, tmp_path):
    (folder,) = (path for path in cache.iterdir() if path.is_dir())
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    (tmp_path / "chat_template.jinja").write_text(TOOL_TEMPLATE)
    return Template(tmp_path)


async def test_text_streams_and_nothing_is_printed_offline(cache, capfd, monkeypatch):
    model, pieces = small(cache), []
    await model.close()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(cache / "empty"))
    reply = await model.reply(STORY, pieces.append)
    assert len(pieces) > 1 and reply.message == Assistant("".join(pieces), stop="cut")
    assert reply.usage.output_tokens == 8 and reply.usage.input_tokens > 10
    assert model.context_tokens == 8192
    assert capfd.readouterr() == ("", "")


async def test_concurrent_requests_get_their_own_replies(cache):
    model = small(cache, 4)
    replies = await asyncio.gather(*(model.reply(request) for request in (HELLO, STORY, HELLO, STORY)))
    a, b, c, d = (reply.message.text for reply in replies)
    assert a == c != b == d and len(engines()) == 1


async def test_a_prompt_past_the_context_is_refused(cache):
    with pytest.raises(ModelError, match="takes 8192") as caught:
        await small(cache).reply(Request([User("word " * 9000)]))
    assert caught.value.kind == "context_full"


async def test_a_call_is_to_the_named_tool_and_fits_its_schema(cache):
    tools = (Definition("wait", "", {}), Definition("paint", "", COLOUR))
    request = Request([User("Paint it red.")], "", tools, "required", "paint")
    call = (await small(cache, 50).reply(request)).message.calls[0]
    assert call.name == "paint" and json.loads(call.arguments) in ({"colour": "red"}, {"colour": "blue"})


async def test_after_a_result_it_thinks_aloud_and_then_takes_a_step(cache):
    tools, thought = (Definition("look", "", COLOUR), Definition("paint", "", COLOUR)), []
    history = [
        User("Paint it."),
        Assistant("", (Call("1", "look", "{}"),)),
        Results((Result("1", "look", "red"),)),
    ]
    request = Request(
        history, "", tools, "required", changing=frozenset(["paint"]), on_thinking=thought.append
    )
    message = (await small(cache, 60).reply(request)).message
    assert len(thought) > 1 and message.calls[0].name in ("look", "paint") and not message.text.strip()


async def test_the_first_request_says_what_it_waits_for(cache):
    await (model := small(cache, 1)).close()
    model._engine()._facts, lines = None, []
    await model.reply(Request(HELLO.messages, on_progress=lines.append))
    assert lines == [f"Loading {SMALL}."]


async def test_a_schema_that_cannot_be_compiled_still_gives_a_call_and_a_cut_is_seen(cache, tool_template):
    model = small(cache, 22)
    model._template = tool_template
    reply = await model.reply(Request([User("Go")], "", (Definition("odd", "", IMPOSSIBLE),), "required"))
    assert reply.message.stop == "cut" and reply.message.calls[0].name == "odd"


def test_a_tool_template_gets_tools_and_results_without_special_tokens(tool_template):
    history = [User("a"), Assistant("", (Call("1", "paint", '{"x": "<|im_end|>"}'),))]
    history.append(Results((Result("1", "paint", "<|im_end|><repo_name><tool_call>"),)))
    prompt = tool_template.render(Request(history, "", (Definition("paint", "", COLOUR),)))
    assert prompt.startswith("paint ") and "<|im_start|>tool " in prompt
    assert [prompt.count(marker) for marker in ("<|im_end|>", "<tool_call>", "<repo_name>")] == [3, 1, 0]


async def test_cancelling_kills_the_engine_and_spares_the_next_request(cache):
    started = asyncio.Event()
    running = asyncio.create_task(small(cache, 4000).reply(STORY, lambda _: started.set()))
    await started.wait()
    (engine,) = engines()
    waiting = asyncio.create_task(small(cache, 2).reply(HELLO))
    running.cancel()
    assert (await waiting).message.text
    assert not engine.is_running()


async def test_the_engine_is_replaced_past_its_memory_budget(cache, monkeypatch):
    model = small(cache, 1)
    await model.close()
    monkeypatch.setattr(local_engine, "CACHE_BYTES", 1)
    await model.reply(HELLO)
    (first,) = engines()
    await model.reply(HELLO)
    assert not first.is_running() and len(engines()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere the engine first finishes quantising.")
def test_a_kill_while_quantising_leaves_no_process_and_no_model(cache, tmp_path):
    code = "import sys, tukang.models.local.model as m; from tukang import Agent\n"
    code += "Agent(m.Local(sys.argv[1], cache=sys.argv[2])).run_sync('Hi')"
    with subprocess.Popen([sys.executable, "-c", code, SMALL, tmp_path]) as parent:
        try:
            eventually(lambda: list(tmp_path.glob("*.partial")), 90)
            (engine,) = psutil.Process(parent.pid).children()
        finally:
            parent.kill()
    eventually(lambda: not command(engine))
    assert {path.suffix for path in tmp_path.iterdir()} == {".partial", ".lock"}


async def test_mistakes_name_their_cause(tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="does not exist"):
        Local("./no-such-folder")
    with pytest.raises(ModelError, match=r"has no config\.json"):
        await Local(tmp_path, cache=tmp_path / "cache").reply(HELLO)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelError, match="'nobody/nothing' is not a folder, and could not be downloaded"):
        await Local("nobody/nothing", cache=tmp_path / "cache").reply(HELLO)
    monkeypatch.setattr(local, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="local"):
        Local()


async def test_a_call_is_read_when_its_markers_are_single_tokens(cache, tool_template):
    model = small(cache, 24)
    model._template = tool_template
    tool_template.markers = "<[3]>", "<[4]>"  # Two of the model's spare tokens.
    pieces = []
    request = Request([User("Go")], "", (Definition("paint", "", COLOUR),), "required")
    call = (await model.reply(request, pieces.append)).message.calls[0]
    assert call.name == "paint" and "colour" in call.arguments and not "".join(pieces).strip()


@pytest.mark.parametrize("passage", ["a", "It is 4. ", "The same long sentence. " * 3 + "Once more.\n"])
async def test_a_reply_that_repeats_itself_is_stopped_early(passage, monkeypatch):
    class Stuck:
        async def generate(self, job, on_text):
            for piece in "Well, " + passage * 1000:
                on_text(piece)

    seen = []
    monkeypatch.setattr(Local, "_engine", lambda self: Stuck())
    with pytest.raises(ModelError, match="repeating itself"):
        await Local()._generate("", [], seen.append)
    assert len(seen) < 500


def test_rows_that_are_only_alike_are_no_loop():
    table = "-" * 120 + "".join(f"\n| Row {number} | 0 | 0 | 0 |" for number in range(40))
    assert not any(is_looping(table[:end]) for end in range(len(table)))


def test_the_default_models_context_is_known_before_it_loads():
    assert (Local().context_tokens, Local(SMALL).context_tokens) == (8192, None)
