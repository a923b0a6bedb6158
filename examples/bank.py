"""A made-up bank for `services.py`. It pays as often as it is asked, so a repeat shows in its ledger."""

import json
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from aiohttp import web


class Bank:
    def __init__(self, ledger: Path, charges: Mapping[str, Decimal]) -> None:
        self._ledger, self._charges = ledger, charges
        ledger.touch()
        self.refunds = [json.loads(line) for line in ledger.read_text(encoding="utf-8").splitlines()]
        self.routes = [
            web.get("/charges", self._charge),
            web.get("/refunds", self._find),
            web.post("/refunds", self._pay),
        ]

    def _charged(self, order: str) -> Decimal:
        if order not in self._charges:
            raise web.HTTPNotFound(text=f"There is no order {order}.")
        return self._charges[order]

    async def _charge(self, request: web.Request) -> web.Response:
        return web.json_response({"amount": str(self._charged(request.query["order"]))})

    async def _find(self, request: web.Request) -> web.Response:
        reference = request.query["reference"]
        return web.json_response([each for each in self.refunds if each["reference"] == reference])

    async def _pay(self, request: web.Request) -> web.Response:
        refund = {name: request.query[name] for name in ("order", "amount", "reference")}
        if not 0 < Decimal(refund["amount"]) <= (charged := self._charged(refund["order"])):
            raise web.HTTPBadRequest(text=f"A refund must be over 0, and at most the {charged} charged.")
        self.refunds.append(refund)
        with self._ledger.open("a", encoding="utf-8") as ledger:
            print(json.dumps(refund), file=ledger)
        return web.json_response({"receipt": f"R-{len(self.refunds)}"})
