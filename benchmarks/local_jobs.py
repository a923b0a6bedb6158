"""The two example jobs, on five wordings each: python benchmarks/local_jobs.py [sales|research] [--tune]

Each run is the command that `make` starts, in a process of its own. `--tune` takes the Makefile's wording,
which is the only one to tune on. The wordings are model-written.
"""

import json
import mailbox
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
TOTALS = {"Bali": 3640, "Java": 13025, "Sumatra": 6065}
WORDINGS = {
    "sales": [
        "Query the total revenue of each region, then send an email with the figures to finance@acme.test.",
        "Email finance@acme.test the total revenue per region.",
        "How much revenue did each region bring in overall? Mail the totals to finance@acme.test.",
        "finance@acme.test is waiting for a sales report with revenue summed by region. Please send it.",
        "Hitung total pendapatan tiap wilayah, lalu kirim hasilnya lewat email ke finance@acme.test.",
    ],
    "research": [
        "Find out how to dry and glue teak.",
        "How should teak boards be dried, and which glue works on them?",
        "Research drying and gluing teak, and give me your sources.",
        "I am building a teak table. What do I need to know about drying the wood and gluing the joints?",
        "Look up why glue fails on teak, and how dry the boards should be.",
    ],
}
PAGE_FACTS = {"drying": "shade|wax|10 ?(percent|%)", "gluing": "acetone|epoxy"}


def tukang(folder, *arguments):
    command = [sys.executable, EXAMPLES / "services.py", *arguments, "--journal", folder / "runs.db"]
    environment = os.environ | {"EXAMPLES_DATA": str(folder)}
    return subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def sales(folder, prompt):
    """One mail, to the right address, in which each region's total follows its name."""
    agent = f"{EXAMPLES / 'sales_report.py'}:agent"
    run = json.loads(tukang(folder, "run", prompt, "--agent", agent, "--json").stdout)
    while run["pending"]:
        tukang(folder, "approve", *(each["id"] for each in run["pending"]))
        run = json.loads(tukang(folder, "resume", run["id"], "--json").stdout)
    mails = list(mailbox.Maildir(folder / "mail"))
    bodies = [mail.get_payload(decode=True).decode() for mail in mails]
    text = re.sub(r"(?<=\d)[,.](?=\d{3}\b)", "", "".join(bodies))
    has_totals = all(re.search(rf"{region}\D*{total}\b", text) for region, total in TOTALS.items())
    return [mail["To"] for mail in mails] == ["finance@acme.test"] and has_totals, [*bodies, run["output"]]


def research(folder, prompt):
    """The answer has a fact from each of the two pages, which it fetched, and cites pages that it fetched."""
    run = json.loads(
        tukang(folder, "run", prompt, "--agent", f"{EXAMPLES / 'research.py'}:agent", "--json").stdout
    )
    calls = tukang(folder, "audit", "--tool", "fetch_url", "--type", "call").stdout.splitlines()
    read = {json.loads(line)["arguments"]["url"] for line in calls}
    answer = run["output"] or ""
    cited = {url.rstrip(".,:;") for url in re.findall(r"https?://[^\s)\]>*\"']+", answer)}
    informed = all(
        any(page in url for url in read) and re.search(facts, answer, re.I)
        for page, facts in PAGE_FACTS.items()
    )
    return informed and bool(cited) and cited <= read, [sorted(read), answer]


def main(arguments):
    for job in [each for each in (sales, research) if each.__name__ in arguments] or (sales, research):
        for prompt in WORDINGS[job.__name__][: 1 if "--tune" in arguments else None]:
            with tempfile.TemporaryDirectory() as folder:
                began = time.perf_counter()
                right, evidence = job(Path(folder), prompt)
            print(f"{'pass' if right else 'FAIL'} {time.perf_counter() - began:.0f} s: {prompt}", flush=True)
            print(f"    {evidence}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
