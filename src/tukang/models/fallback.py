from collections.abc import Sequence

from tukang.errors import ModelError, UsageError
from tukang.messages import Reply, Request
from tukang.models.base import Model, OnText, spec_of


class Fallback:
    """Tries each model in turn. A run stays with the one that last answered, and so keeps its cache."""

    def __init__(self, models: Sequence[Model]) -> None:
        if not models:
            raise UsageError("A list of models needs at least one.")
        self.models = tuple(models)
        self.name = ", ".join(map(spec_of, models))

    @property
    def context_tokens(self) -> int | None:
        return min(
            filter(None, (getattr(model, "context_tokens", None) for model in self.models)), default=None
        )

    async def reply(self, request: Request, on_text: OnText | None = None) -> Reply:
        first = request.memo.get(self, 0)
        errors: list[ModelError] = []
        has_spoken = False

        def pass_on(text: str) -> None:
            nonlocal has_spoken
            has_spoken = True
            if on_text:
                on_text(text)

        for position in (*range(first, len(self.models)), *range(first)):
            model = self.models[position]
            try:
                reply = await model.reply(request, pass_on if on_text else None)
            except ModelError as error:
                if has_spoken:  # Another model would start the answer again.
                    raise
                errors.append(error)
            else:
                request.memo[self] = position
                return Reply(reply.message, reply.usage, reply.model or spec_of(model))
        telling = next((error for error in errors if error.kind == "context_full"), errors[0])
        raise ModelError(f"No model answered. {' '.join(map(str, errors))}", telling.kind, telling.status)
