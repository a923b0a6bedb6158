"""A real FastAPI payment service on loopback, as the fixture `service`."""

import asyncio
import socket
import threading
from decimal import Decimal
from types import SimpleNamespace
from typing import Annotated

import pytest
import uvicorn
from fastapi import FastAPI, Header, HTTPException
from pydantic import BaseModel, Field

KEY = "pay-key-93f1c07a"


class Payment(BaseModel):
    amount: Annotated[Decimal, Field(gt=0)]
    to: str


@pytest.fixture(scope="module")
def running():
    app, state = FastAPI(), SimpleNamespace(charges={}, keys=[], hold=False)

    @app.post("/payments", operation_id="pay", status_code=201)
    async def pay(
        payment: Payment, idempotency_key: Annotated[str, Header()], x_api_key: Annotated[str, Header()]
    ):
        if x_api_key != KEY:
            raise HTTPException(401)
        state.charges.setdefault(idempotency_key, payment)
        state.keys.append(idempotency_key)
        while state.hold:
            await asyncio.sleep(0.01)
        return {"number": list(state.charges).index(idempotency_key), "paid_with": x_api_key}

    @app.get("/payments/{number}", operation_id="find")
    async def find(number: int) -> Payment:
        if number >= len(state.charges):
            raise HTTPException(404, "No such payment.")
        return list(state.charges.values())[number]

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        state.document = f"http://127.0.0.1:{listener.getsockname()[1]}/openapi.json"
        yield state
        state.hold, server.should_exit = False, True
        thread.join()


@pytest.fixture
def service(running):
    running.charges, running.keys, running.hold = {}, [], False
    return running
