"""Tool search, schema adaptation and request size on BFCL's tools. docs/benchmarks.md has the method."""

import json
import random
import re
import sqlite3
import statistics
import time
import zlib

import jsonschema_rs
from cases import PYTHON_CATEGORIES, as_tool, load

from tukang import Agent, Toolbox
from tukang.models import wire_format
from tukang.testing import ScriptedServer
from tukang.tools.search import Index

FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini")
SEARCHED = ("simple_python", "multiple", "parallel", "live_simple", "live_multiple")


def draw(cases, seed):
    """1,000 tools, each as it is first defined, and the (half, question, tool) that they answer."""
    named = {each["name"]: each for case in reversed(cases) for each in case.functions}
    tools = {name: as_tool(named[name]) for name in random.Random(seed).sample(sorted(named), 1000)}
    asked = [(zlib.crc32(case.id.encode()) % 2, case.question, *case.answers[0]) for case in cases]
    return list(tools.values()), [each for each in asked if each[2] in tools]


def plain_bm25(definitions):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE tools USING fts5(name UNINDEXED, text, tokenize=porter)")
    for each in definitions:
        parameters = (f"{k} {v.get('description', '')}" for k, v in each.parameters["properties"].items())
        text = " ".join([re.sub("([a-z])([A-Z])", r"\1 \2", each.name), each.description, *parameters])
        database.execute("INSERT INTO tools VALUES (?, ?)", (each.name, text))

    def search(query):
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)) or '""'
        found = database.execute("SELECT name FROM tools(?) ORDER BY rank LIMIT 5", [match])
        return [name for (name,) in found]

    return search


def search():
    cases = load(*SEARCHED)
    for seed in range(1, 6):
        tools, questions = draw(cases, seed)
        print(f"Draw {seed}: {len(questions)} questions. In the top five:")
        for label, make in (("tukang", lambda each: Index(each).search), ("plain BM25", plain_bm25)):
            start = time.process_time()
            find = make([tool.definition for tool in tools])
            built = time.process_time()
            hits = [(half, name in find(question)) for half, question, name in questions]
            each_ms = (time.process_time() - built) / len(hits) * 1000
            tuning, held_out, whole = (
                statistics.mean(hit for half, hit in hits if half in halves) for halves in ([0], [1], [0, 1])
            )
            print(
                f"  {label:10}  tuning {tuning:.1%}  held out {held_out:.1%}  all {whole:.1%}"
                f"  index {(built - start) * 1000:.0f} ms  query {each_ms:.2f} ms"
            )


def is_sound(entry):
    """The name is one that every provider takes, and the parameters are still a JSON Schema of an object."""
    (sent,) = entry.get("functionDeclarations") or [entry.get("function", entry)]
    schema = sent.get("parameters") or sent.get("input_schema") or sent["parametersJsonSchema"]
    named = re.fullmatch(r"[A-Za-z_][\w-]{0,63}", sent["name"], re.ASCII)
    return bool(named) and schema["type"] == "object" and jsonschema_rs.meta.is_valid(schema)


def adapt():
    functions = {json.dumps(each): each for case in load(*PYTHON_CATEGORIES) for each in case.functions}
    boxes = [Toolbox([as_tool(function)]) for function in functions.values()]
    print(f"{len(boxes)} distinct definitions registered.")
    for format in FORMATS:
        adapted = sum(is_sound(*box.definitions(format)) for box in boxes)
        obstacle = wire_format(format).strict_obstacle
        strict = sum(not obstacle(tool.definition) for box in boxes for tool in box.setup.tools.values())
        print(f"  {format:16}  {adapted} adapted, {strict} with no obstacle to strict mode")


def size():
    tools, questions = draw(load(*SEARCHED), 1)
    for format in FORMATS:
        with ScriptedServer("ok") as server:
            assert Agent(server.model(format), tools).run_sync(questions[0][1]).output == "ok"
        first, full = (len(json.dumps(x)) for x in (server.requests[0], Toolbox(tools).definitions(format)))
        print(f"{format:16}  first request {first:,} bytes, catalogue {full:,}: {first / full:.2%}")
