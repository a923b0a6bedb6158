"""The engine's process. It reads one job per line of JSON, and answers in lines of [kind, value]."""

import ctypes
import json
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import mistralrs

from tukang.errors import ModelError
from tukang.models.local.files import quantise, quantised_folder

Send = Callable[[str, Any], None]

_PR_SET_PDEATHSIG = 1
_VERBATIM_TEMPLATE = Path(__file__).with_name("verbatim.jinja")


def _load(folder: Path) -> mistralrs.Runner:
    shards = sorted(file.name for file in folder.glob("*.uqff"))
    which: Any = mistralrs.Which.Plain(str(folder), from_uqff=shards, dtype=mistralrs.ModelDType.F32)
    runner = mistralrs.Runner(which, token_source="none", jinja_explicit=str(_VERBATIM_TEMPLATE))
    # The first request repacks the weights, and that memory must not be taken for the prompt cache.
    _generate(runner, {"prompt": "1 2 3 4", "grammars": [], "max_tokens": 1}, lambda *_: None)
    return runner


def _generate(runner: Any, job: dict[str, Any], send: Send) -> None:
    context = runner.max_sequence_length()
    length = len(runner.tokenize_text(job["prompt"], True, None))
    if length >= context:
        raise ModelError(f"The prompt has {length} tokens, and the model takes {context}.", "context_full")
    *preferred, last = job["grammars"] or [None]
    for grammar in (*preferred, last):
        request = mistralrs.ChatCompletionRequest(
            messages=job["prompt"],
            model="default",
            max_tokens=min(job["max_tokens"], context - length),
            temperature=0,
            stream=True,
            grammar=grammar,
            grammar_type=grammar and "lark",
        )
        try:
            return _relay(runner.send_chat_completion_request(request), send)
        except ValueError as error:
            if grammar is last or "Invalid grammar" not in str(error):
                raise
    return None


def _relay(chunks: Any, send: Send) -> None:
    for chunk in chunks:
        if text := chunk.choices[0].delta.content:
            send("text", text)
    send("done", {"finished": chunk.choices[0].finish_reason == "stop", "usage": _tokens(chunk.usage)})


def _tokens(usage: Any) -> list[int]:
    details = usage.prompt_tokens_details
    return [usage.prompt_tokens, usage.completion_tokens, details.cached_tokens if details else 0]


def _read_jobs(jobs: SimpleQueue[str]) -> None:
    for line in sys.stdin:
        jobs.put(line)
    os._exit(0)  # The parent is gone.


def main(source: str, quantisation: str, cache: str) -> None:
    if sys.platform == "linux":  # While the engine loads it holds the GIL, and _read_jobs cannot act.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    jobs: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_read_jobs, args=(jobs,), daemon=True).start()
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # The engine logs there.

    def send(kind: str, value: Any) -> None:
        print(json.dumps([kind, value]), file=replies, flush=True)

    try:
        folder = quantised_folder(source, quantisation, Path(cache))
        if not folder.exists():
            quantise(source, quantisation, folder, lambda text: send("text", text))
            send("done", None)  # A new process gets back the memory that this took.
        else:
            runner = _load(folder)
            send("done", {"folder": str(folder), "context_tokens": runner.max_sequence_length()})
            while True:
                try:
                    _generate(runner, json.loads(jobs.get()), send)
                except ModelError as error:
                    send("error", [str(error), error.kind])
    except ModelError as error:
        send("fatal", [str(error), error.kind])
    except BaseException as error:  # A panic in the engine is no Exception.
        send("fatal", [f"The local engine cannot run {source}: {error}", "bad_request"])
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
