"""Runs the Python examples of each page, in order, in one namespace."""

import ast
import asyncio
import inspect
import re
import sys
import types
from pathlib import Path

import pytest

from tukang.testing import ScriptedServer, call

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def use_the_calculator(request):
    if len(request.messages) == 1:
        return call("calculate", expression="2340 * 17 / 100")
    assert request.messages[-1].results[0].content == "397.8"
    return "397.8"


def ask_for_a_refund(request):
    return call("refund", order="A-17", amount=40) if len(request.messages) == 1 else "Refunded."


MODELS = {"toolbox.md": use_the_calculator, "quick-start.md": ask_for_a_refund, "README.md": ask_for_a_refund}


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    with ScriptedServer(MODELS.get(page.name, "ok"), repeat=True) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        for variable in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.setenv(variable, server.url.removesuffix("/v1"))
        for source in examples(page):
            code = compile(source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            if inspect.iscoroutine(started := eval(code, vars(module))):
                asyncio.run(started)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
