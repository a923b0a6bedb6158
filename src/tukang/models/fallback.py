from collections.abc import Callable, Sequence

from msgspec.structs import replace

from tukang.confidential import Secrets
from tukang.errors import ModelError, UsageError
from tukang.messages import Reply, Request
from tukang.models import resolve
from tukang.models.base import Model, OnText, Reasoning, Replier, as_model


class Fallback(Model):
    """Tries each model in turn. A run stays with the one that last answered, and so keeps its cache."""

    def __init__(self, models: Sequence[str | Replier], *, reasoning: Reasoning | None = None) -> None:
        if not models:
            raise UsageError("A list of models needs at least one.")
        given = [as_model(resolve(each)) for each in models]
        self.models = tuple(each if reasoning is None else each.with_reasoning(reasoning) for each in given)
        self.name = ", ".join(model.spec for model in self.models)
        self.secrets = Secrets(*self.models)

    def with_reasoning(self, level: Reasoning) -> Model:
        return Fallback(self.models, reasoning=level)

    @property
    def context_tokens(self) -> int | None:  # type: ignore[override]
        return min(filter(None, (model.context_tokens for model in self.models)), default=None)

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        first = request.memo.get(self, 0)
        errors: list[ModelError] = []
        shown: set[str] = set()

        def noting[*Piece](
            kind: str, show: Callable[[*Piece], None] | None
        ) -> Callable[[*Piece], None] | None:
            if show is None or kind in shown:
                return None

            def pass_on(*piece: *Piece) -> None:
                shown.add(kind)
                show(*piece)

            return pass_on

        for position in (*range(first, len(self.models)), *range(first)):
            model = self.models[position]
            on_thinking, on_arguments = (
                noting("thinking", request.on_thinking),
                noting("answer", request.on_arguments),
            )
            watched = replace(request, on_thinking=on_thinking, on_arguments=on_arguments)
            try:
                reply = await model.reply(watched, noting("answer", on_text))
            except ModelError as error:
                if "answer" in shown:  # Another model would start it again.
                    raise
                errors.append(error)
            else:
                request.memo[self] = position
                return Reply(reply.message, reply.usage, reply.model or model.spec)
        telling = next((error for error in errors if error.kind == "context_full"), errors[0])
        raise ModelError(f"No model answered. {' '.join(map(str, errors))}", telling.kind, telling.status)
