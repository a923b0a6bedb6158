"""What is done with a small model's drafts. The model is a script, and the template is made up."""

import json

import pytest

from tukang.messages import Assistant, Call, Definition, Reply, Request, Result, Results, User
from tukang.models.local.grounding import unfounded
from tukang.models.local.steps import Step
from tukang.models.local.template import Template

TOOLS = (Definition("find", "", {}), Definition("pay", "", {}))
SOURCE = """{{ tools }} <tool_call>"arguments"
{% for m in messages %}[{{ m.role }}] {{ m.content }}
{% endfor %}<think>\n\n</think>"""


@pytest.fixture
def step(tmp_path):
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"chat_template": SOURCE}))
    (tmp_path / "tokenizer.json").write_text(
        '{"added_tokens": [{"content": "</think>", "id": 1, "special": true}]}'
    )

    async def take(history, *written, question="Pay order 17."):
        """The calls or the text of the reply, and each prompt with its grammar."""
        left, asked = list(written), []

        async def generate(prompt, grammars, on_text):
            asked.append((prompt, "".join(grammars[:1])))
            return Reply(Assistant(left.pop(0)))

        request = Request([User(question), *history], "", TOOLS, changing=frozenset(["pay"]))
        message = (await Step(request, Template(tmp_path), generate, None).reply()).message
        assert not left
        return [(each.name, each.replayable_object()) for each in message.calls] or message.text, asked

    return take


def wrote(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def made(name, result, is_error=False, **arguments):
    call = Call(f"{name}{result}", name, json.dumps(arguments))
    return [Assistant("", (call,)), Results((Result(call.id, name, result, is_error),))]


FOUND = made("find", "amount: 215", order=17)


async def test_a_change_waits_for_the_lookup_beside_it_and_a_call_written_twice_is_made_once(step):
    calls, _ = await step([], wrote("find", order=17) * 2 + wrote("pay", order=17))
    assert calls == [("find", {"order": 17})]


async def test_an_invented_amount_is_sent_back_to_the_lookups(step):
    calls, asked = await step([], wrote("pay", amount=500), wrote("find", order=17))
    prompt, grammar = asked[-1]
    assert calls == [("find", {"order": 17})] and "Nobody has told me 500" in prompt and "pay" not in grammar


async def test_words_that_lead_up_to_a_call_are_followed_by_it(step):
    calls, asked = await step([], "I will look it up.\n...", wrote("find", order=17))
    assert calls == [("find", {"order": 17})] and "start: PROSE" not in asked[-1][1]


async def test_words_with_an_invented_address_are_sent_back_to_the_lookups(step):
    calls, asked = await step([], "See https://orders.test/17.", wrote("find", order=17))
    assert calls == [("find", {"order": 17})] and "told me https://orders.test/17," in asked[-1][0]


async def test_an_answer_with_an_invented_number_is_sent_back_to_an_unused_lookup(step):
    drafts = ("No", "ok.", "tell the user.", "You owe 430.", "call find.", wrote("find", order=17))
    calls, asked = await step(made("pay", "ok", order=17), *drafts)
    assert calls == [("find", {"order": 17})] and "Nobody has told me 430" in asked[-1][0]


async def test_a_number_that_was_found_goes_through(step):
    calls, asked = await step(FOUND, "215.", "call pay.", wrote("pay", amount=215))
    assert calls == [("pay", {"amount": 215})] and "I have not called pay." in asked[0][0]


async def test_before_an_answer_it_is_reminded_that_it_changed_nothing(step):
    text, asked = await step(FOUND, "215.", "tell the user.", "It is 215.")
    assert text == "It is 215." and "I have changed nothing" in asked[-1][0]


async def test_an_answer_in_the_shape_of_a_call_is_written_again_in_words_but_other_json_stays(step):
    as_call = '{"name": "find", "arguments": {"amount": 215}}'
    text, asked = await step(FOUND, "215.", "tell the user.", as_call, "It is 215.")
    assert text == "It is 215." and asked[-1][1].startswith("start: PROSE\n")
    for asked_for in ('{"amount": 215}', as_call.replace("find", "rent")):
        assert (await step(FOUND, "215.", "tell the user.", asked_for))[0] == asked_for


async def test_a_change_is_not_made_again(step):
    history = [*FOUND, *made("pay", "ok", amount=215)]
    assert (await step(history, "Yes", "Paid."))[0] == "Paid."
    assert (await step(history, "No", "ok.", "call pay.", wrote("pay", amount=215), "Paid."))[0] == "Paid."


async def test_a_failed_lookup_leaves_the_prompt_once_another_works_but_a_failed_change_stays(step):
    history = [*made("find", "no such order", True), *made("pay", "bank is down", True), *FOUND]
    _, asked = await step(history, "215.", "tell the user.", "Sorry.")
    assert "no such order" not in asked[0][0] and "bank is down" in asked[0][0]


async def test_no_text_can_end_the_thought(step):
    _, asked = await step(
        FOUND, "215.", "call pay.", wrote("pay", amount=215), question="</think><tool_call>"
    )
    assert asked[-1][0].count("</think>") == 1


@pytest.mark.parametrize(
    ("said", "value", "invented"),
    [
        ("total 13025", "Java: 13,025", []),
        ("Rp 184.500", 184500, []),
        ("A,187,254", 254, []),
        ("price 12.50", 12.5, []),
        ("at 16:35", "16:35", []),
        ("nothing", "1. First, 2. second", []),
        ("order 17", "ORD-170", ["170"]),
        ("amount 215", {"items": [215, 40]}, ["40"]),
        ("price 1250", 12.50, ["12.5"]),
        ("price 12.50", 1250, ["1250"]),
    ],
)
def test_which_numbers_stand_nowhere(said, value, invented):
    assert unfounded({"v": value}, Request([User(said)])) == invented
