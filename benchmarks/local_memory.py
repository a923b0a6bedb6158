"""Peak memory of the local model over 200 short requests, all processes summed."""

import asyncio
import contextlib

import psutil

from tukang.messages import Request, User
from tukang.models import Local


def resident_bytes() -> int:
    me, total = psutil.Process(), 0
    for process in (me, *me.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


async def main() -> None:
    model, peak = Local(max_tokens=1), 0
    for number in range(1, 201):
        reply = asyncio.create_task(model.reply(Request([User(f"Say {number}")])))
        while not reply.done():
            await asyncio.wait([reply], timeout=0.05)
            peak = max(peak, resident_bytes())
        reply.result()
        if number % 20 == 0:
            print(
                f"{number} requests: now {resident_bytes() / 1e9:.2f} GB, peak {peak / 1e9:.2f} GB",
                flush=True,
            )


if __name__ == "__main__":
    asyncio.run(main())
