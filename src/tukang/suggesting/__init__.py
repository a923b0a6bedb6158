"""Proposes rules for the calls that people always approved. It applies nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from tukang.confidential import scrub
from tukang.core.state import State
from tukang.errors import UsageError
from tukang.journal import JournalSource, open_existing
from tukang.journal.queries import Filter
from tukang.journal.sql import audit
from tukang.journal.sql.journal import SQLJournal
from tukang.policy import Policy, Subject
from tukang.runtime.folding import fold
from tukang.suggesting.cases import Approval, Reader
from tukang.suggesting.learning import Suggestion, allows, learn
from tukang.support.options import checked_count
from tukang.support.threads import wait_for
from tukang.tools.registry import by_any_name
from tukang.tools.tool import AnyTool

__all__ = ["Filter", "Report", "Suggestion", "suggest"]

_IMPORTS = """\
from tukang import allow, between, from_tool, from_user
from tukang.policy.links import no_links
"""


class Report(Struct, frozen=True):
    suggestions: list[Suggestion]
    """Those that spare most come first."""
    questions: int
    """How many requests for approval the filter chose."""

    def python(self) -> str:
        """A module that defines `rules`."""
        lines = (f"    {_comment(each)}\n    {each.python},\n" for each in self.suggestions)
        return f"{_IMPORTS}\nrules = [\n{''.join(lines)}]"

    def toml(self) -> str:
        return "\n\n".join(f"{_comment(each)}\n{each.toml}" for each in self.suggestions)


def suggest(
    journal: JournalSource,
    wanted: Filter | None = None,
    *,
    policy: Policy | None = None,
    tools: Iterable[AnyTool] = (),
    at_least: int = 3,
) -> Report:
    """Learns from the approvals that `wanted` chooses, and from every refusal in the journal.

    Each rule rests on `at_least` runs. It is judged beside `policy`, on the typed values of `tools`.
    """
    checked_count("at_least", at_least)
    if not isinstance(opened := open_existing(journal), SQLJournal):
        raise UsageError("suggest() needs a journal that is stored.")
    wanted, policy = wanted or Filter(), policy or Policy()
    chosen = {head.id for head in audit.heads(opened, audit.about_runs(wanted))}
    reader = Reader(policy, by_any_name({each.name: each for each in tools}))
    approvals, refusals = defaultdict[str, list[Approval]](list), defaultdict[str, list[Subject]](list)
    secrets, questions = set[str](), 0
    for state in _states(opened):
        secrets.update(state.secrets)
        for refusal in reader.refusals(state):
            refusals[refusal.tool].append(refusal)
        for question in state.questions.values() if state.started.run_id in chosen else ():
            if question.reason == "approval" and wanted.admits(question):
                questions += 1
                if (found := reader.approval(state, question)) and not allows(policy, found.subject):
                    approvals[found.subject.tool].append(found)
    learnt = (
        each for tool, own in approvals.items() for each in learn(own, refusals[tool], policy, at_least)
    )
    safe = [each for each in learnt if not _reveals(each.python, secrets)]
    return Report(sorted(safe, key=lambda each: -len(each.spared)), questions)


def _states(journal: SQLJournal) -> Iterator[State]:
    for events in audit.histories(journal):
        if not any(event.type == "erased" for event in events):
            yield wait_for(fold(journal, events))


def _reveals(text: str, secrets: set[str]) -> bool:
    """What one run passed as a secret, another may have passed in the open."""
    plain = re.sub(r"\\(.)|\[([*?\[])\]", r"\1\2", text)
    return scrub(plain) != plain or any(secret in plain for secret in secrets if len(secret) > 3)


def _comment(suggestion: Suggestion) -> str:
    free = f" The model still chooses: {', '.join(suggestion.free)}." if suggestion.free else ""
    return f"# Waiting calls spared: {len(suggestion.spared)}.{free}"
