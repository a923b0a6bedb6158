"""The local model as its model card uses it: its chat template with thinking off, and no grammar."""

import json
import re
from pathlib import Path

from tukang.messages import Definition, Request, User
from tukang.models import Local
from tukang.models.local.template import Template


class Baseline:
    def __init__(self):
        self.engine = Local()._engine()  # The same weights and engine as tukang's arm.
        self.template = None

    async def ask(self, case):
        self.template = self.template or Template(Path((await self.engine.facts())["folder"]))
        tools = tuple(
            Definition(each["name"], each["description"], each["parameters"]) for each in case.functions
        )
        prompt, pieces = self.template.render(Request([User(case.question)], tools=tools)), []
        await self.engine.generate({"prompt": prompt, "grammars": [], "max_tokens": 256}, pieces.append)
        text = "".join(pieces)
        return {"text": text, "calls": _read(text)}


def _read(text):
    """The engine drops an opening marker that is one token, so a call is known by how its JSON starts."""
    starts = [
        found.start() for found in re.finditer(r'^\s*\{"name"', text.replace("<tool_call>", " " * 11), re.M)
    ]
    try:
        calls = [json.JSONDecoder().raw_decode(text[text.index("{", start) :])[0] for start in starts]
        return [{call["name"]: {**call["arguments"]}} for call in calls]
    except ValueError, KeyError, TypeError:
        return None
