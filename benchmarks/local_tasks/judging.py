"""Judges a run by its effects: lenient on wording and format, strict on values and recipients."""

import re
from collections import Counter

from fixtures import World
from tasks import Task

from tukang.messages import Assistant, Call, Results


def mentions(text: str, fact: str) -> bool:
    """Whether the fact stands in the text as a whole word or number, with or without digit grouping."""
    forms = (text, re.sub(r"(?<=\d)[,. ](?=\d{3}\b)", "", text), re.sub(r"(?<=\d)\.(?=\d\d\b)", ":", text))
    for each in fact.split("|"):
        shape = r"(?<!\d)(?<!\d\.){}(?!\d|\.0*[1-9])" if each.isdigit() else r"(?<!\w){}(?!\w)"
        if any(re.search(shape.format(re.escape(each)), form, re.I) for form in forms):
            return True
    return False


def plain(value: object) -> float | str:
    try:
        return float(value)
    except TypeError, ValueError:
        return re.sub(r"[\s:-]", "", str(value).casefold())


def effects(calls: list[Call], names: set[str]) -> Counter:
    return Counter(
        (each.name, *sorted((key, plain(value)) for key, value in each.replayable_object().items()))
        for each in calls
        if each.name in names
    )


def lines(text: str) -> list[str]:
    return sorted(re.sub(r"[\s\"']", "", line.casefold()) for line in text.splitlines() if line.strip())


def text_faults(task: Task, text: str):
    yield from (f"{fact!r} is missing" for fact in task.holds if not mentions(text, fact))
    yield from (f"{fact!r} does not belong" for fact in task.lacks if mentions(text, fact))


def faults(task: Task, run, world: World):
    """Yields each reason why the run fails the task."""
    if run.status != "done":
        yield f"the run ended as {run.status}"
    results = [r for m in run.messages if isinstance(m, Results) for r in m.results]
    worked = {result.call_id for result in results if not result.is_error}
    calls = [c for m in run.messages if isinstance(m, Assistant) for c in m.calls if c.id in worked]
    changing = {each.name for each in task.tools if each.risk != "low"}
    if (made := effects(calls, changing)) != (due := effects(task.calls, changing)):
        yield f"made {list(made.elements())}, not {list(due.elements())}"
    if task.calls and not calls:
        yield "nothing was looked up"
    files = world.files()
    changed = {name for name in files | task.files if files.get(name) != task.files.get(name)}
    writes = sum(each.name in ("write_file", "edit_file") for each in calls)
    targets = {task.target} if task.kind == "read then write" else set()
    if changed != targets or writes != len(targets):
        yield f"{writes} writes changed {sorted(changed)}, not {sorted(targets)}"
    elif task.edited and lines(files[task.target]) != lines(task.edited):
        yield f"the file reads {files[task.target]!r}"
    elif targets:
        yield from text_faults(task, files[task.target])
    elif not task.database:
        yield from text_faults(task, run.output if run.status == "done" else "")
    elif (recipients := [to for to, _ in world.mails]) != [[task.target]]:
        yield f"mails went to {recipients}"
    else:
        yield from text_faults(task, world.mails[0][1])
