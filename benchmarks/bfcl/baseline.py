"""The local model as its model card uses it: the card's prompt and parser, and no grammar."""

import json
import re
from pathlib import Path

from huggingface_hub import hf_hub_download

from tukang.messages import Request, User
from tukang.models import Local
from tukang.models.local import DEFAULT_MODEL
from tukang.models.local_template import Template


class Baseline:
    def __init__(self):
        card = Path(hf_hub_download(DEFAULT_MODEL, "README.md")).read_text()
        self.prompt = re.search(r'system_prompt = Template\("""(.*?)"""', card, re.DOTALL)[1]
        self.engine = Local()._engine()  # The same weights and engine as tukang's arm.
        self.template = None

    async def ask(self, case):
        self.template = self.template or Template(Path((await self.engine.facts())["folder"]))
        tools = json.dumps([{"type": "function", "function": each} for each in case.functions])
        request = Request([User(case.question)], self.prompt.replace("{{ tools }}", tools))
        pieces = []
        job = {"prompt": self.template.render(request), "grammars": [], "max_tokens": 512}
        await self.engine.generate(job, pieces.append)
        text = "".join(pieces)
        return {"text": text, "calls": _read(text)}


def _read(text):
    found = re.search(r"<tool_call>(.*?)</tool_call>", text, re.DOTALL)
    try:
        return [{call["name"]: {**call["arguments"]}} for call in json.loads(found[1])] if found else []
    except ValueError, KeyError, TypeError:
        return None
