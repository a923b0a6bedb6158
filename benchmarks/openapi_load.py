"""Time and memory from an OpenAPI file to an Agent that offers all its operations."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml


def reference(number):
    return {"$ref": f"#/components/schemas/Thing{number}"}


def content(number):
    return {"application/json": {"schema": reference(number)}}


def document(operations):
    """Four operations for each schema. Each schema refers to itself and three others, all in one circle."""
    count, paths, schemas = operations // 4, {}, {}
    for n in range(count):
        fields = {
            f"field{i}": {"type": "string", "description": f"Field {i} of thing {n}."} for i in range(8)
        }
        fields |= {f"link{step}": reference((n + step) % count) for step in (0, 1, 7, 31)}
        schemas[f"Thing{n}"] = {"type": "object", "required": ["field0"], "properties": fields}
        paths[f"/things{n}/{{id}}"] = item = {}
        for method in ("get", "put", "post", "delete"):
            item[method] = {
                "operationId": f"{method}Thing{n}",
                "summary": f"Does a {method} on thing {n}.",
                "parameters": [
                    {"in": "path", "name": "id", "required": True, "schema": {"type": "string"}},
                    {"in": "query", "name": "limit", "schema": {"type": "integer", "minimum": 1}},
                ],
                "responses": {"200": {"description": "The thing.", "content": content(n)}},
            }
            if method in ("put", "post"):
                item[method]["requestBody"] = {"required": True, "content": content(n)}
    return {"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}}


def load(path):
    began = time.perf_counter()
    from tukang import Agent
    from tukang.interop import OpenAPI
    from tukang.testing import ScriptedModel

    agent = Agent(ScriptedModel("ok"), [OpenAPI(path, base_url="http://127.0.0.1:1", operations=["*"])])
    loaded = time.perf_counter()
    assert agent.run_sync("Get thing 7.").output == "ok"
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{loaded - began:.2f} s, first run {time.perf_counter() - loaded:.2f} s, peak {megabytes:.0f} MB")


def main():
    with tempfile.TemporaryDirectory() as folder:
        for operations in (1_000, 10_000):
            for kind in ("json", "yaml"):
                path = Path(folder, f"api.{kind}")
                subprocess.run([sys.executable, __file__, path, str(operations)], check=True)
                print(
                    f"{operations} operations, {kind}, {path.stat().st_size / 1e6:.1f} MB: ",
                    end="",
                    flush=True,
                )
                subprocess.run([sys.executable, __file__, path], check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [path, operations]:  # Written in another process, so that it does not count toward the peak.
            data = document(int(operations))
            Path(path).write_text(
                json.dumps(data) if path.endswith("json") else yaml.dump(data, Dumper=yaml.CDumper)
            )
        case [path]:
            load(path)
        case _:
            main()
