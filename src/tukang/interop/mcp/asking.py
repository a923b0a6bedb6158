"""A server's questions as deferred values. All that a later process needs goes into the journal."""

from typing import Any

import msgspec
from msgspec.structs import replace
lazy import mcp_types as types

from tukang.core.answer import Answer
from tukang.errors import ToolError, UsageError
from tukang.tools.deferred import Deferred

HOLD_SECONDS = 3600
"""How long a call is kept open for an answer, on a revision that needs that."""


class Round(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where a call stands between two requests."""

    questions: list[tuple[str, str, dict[str, Any]]] = []
    """The key, text and schema of each that has no answer yet."""
    answers: dict[str, Any] = {}
    state: str | None = None
    """The server's own, on the stateless revision."""
    held: str = ""
    """Names the call that is kept open, on an older one."""

    @staticmethod
    def after(answer: Answer | None) -> Round:
        if answer is None:
            return Round()
        before = msgspec.json.decode(answer.state, type=Round)
        if answer.declined:
            return before.answered({"action": "decline"})
        return before.answered({"action": "accept", "content": answer.value})

    @staticmethod
    def of(result: types.InputRequiredResult) -> Round:
        questions = []
        for key, request in (result.input_requests or {}).items():
            if not isinstance(form := request.params, types.ElicitRequestFormParams):
                raise ToolError(f"The server needs {request.method}, of a kind that is not supported.")
            questions.append((key, form.message, form.requested_schema))
        return Round(questions, state=result.request_state)

    def answered(self, answer: dict[str, Any]) -> Round:
        (key, *_), *rest = self.questions
        return replace(self, questions=rest, answers=self.answers | {key: answer})

    def deferred(self) -> Deferred | Round:
        """For the first question. If no answer could fit its schema, it is dismissed."""
        _, text, schema = self.questions[0]
        form = {"properties": {}, **schema, "type": "object", "additionalProperties": False}
        form.pop("$schema", None)
        state = msgspec.json.encode(self).decode()
        try:
            return Deferred(form, text, timeout=HOLD_SECONDS if self.held else None, state=state)
        except UsageError:
            return self.answered({"action": "cancel"})
