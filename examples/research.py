"""Searches, reads and summarises a topic, and cites the pages. Start it with `make research`."""

import os

from tukang import Agent
from tukang.toolkit import Web, summarize

agent = Agent(
    os.environ.get("TUKANG_MODEL") or "local",
    tools=[
        # The sample site is on this machine. Leave allow_hosts out for the public web.
        Web(searxng=os.environ["SEARXNG_URL"], allow_hosts=[os.environ["SITE_HOST"]]),
        summarize,
    ],
    instructions=(
        "Search once, fetch the pages that look useful, and summarise any that is long. "
        "Answer only from those pages, and end with the URL of each page that you fetched."
    ),
    max_steps=8,
)
