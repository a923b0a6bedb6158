"""What a run does next, decided from its state alone."""

from collections.abc import Callable

from tukang.core.dialogue import Dialogue
from tukang.core.limits import Limits
from tukang.events import Finished, Notice
from tukang.messages import Assistant

Step = Notice | Finished | None
"""None to ask the model."""
Objection = Callable[[str], str]
"""Says what is wrong with an answer, if anything is."""

_TRIES_WITH_TOOLS_OFF = 2


def next_step(
    dialogue: Dialogue, limits: Limits, max_steps: int, check: Objection | None, used_up: str
) -> Step:
    """`used_up` names a budget that is."""
    objection = ""
    if dialogue.reply is not None:
        if dialogue.reply.stop != "end":
            return Finished("failed", error=_unusable(dialogue.reply))
        if not (objection := _objection(dialogue, dialogue.reply, check)):
            return Finished("done", output=dialogue.reply.text)
    most_retries = limits.answer_retries if objection else _TRIES_WITH_TOOLS_OFF
    if (objection or dialogue.limit) and dialogue.retries >= most_retries:
        cause = objection or f"It kept calling tools after {dialogue.limit}."
        return Finished("failed", error=f"The model gave no usable answer. {cause}")
    if not dialogue.limit and (limit := _gone_on_too_long(dialogue, limits, max_steps) or used_up):
        return Notice(
            f"No more tools can be called for this request, because of {limit}. Give your final answer now"
            " from what you have, and say plainly what was done and what was not.",
            limit,
        )
    return Notice(objection) if objection else None


def _unusable(reply: Assistant) -> str:
    if reply.stop == "cut":
        return "The model's answer was cut off. Raise its limit on output tokens, or ask for less."
    return f"The model refused, or a content filter stopped it. {reply.text}".strip()


def _objection(dialogue: Dialogue, reply: Assistant, check: Objection | None) -> str:
    if dialogue.tool_choice == "required":
        return "A tool must be called before the answer."
    if dialogue.tool_choice not in ("auto", "none"):
        return f"The tool {dialogue.tool_choice} must be called before the answer."
    if not reply.text.strip():
        return "The reply was empty. An answer is needed."
    return check(reply.text) if check else ""


def _gone_on_too_long(dialogue: Dialogue, limits: Limits, max_steps: int) -> str:
    if dialogue.steps >= max_steps:
        return f"the limit of {max_steps} steps"
    if dialogue.repeats >= limits.repeats:
        return f"the same call giving the same result {dialogue.repeats} times"
    return ""
