"""The OpenAI SDK's client, as every async peer is given it."""

from openai import AsyncOpenAI, DefaultAioHttpClient


def http_client(url):
    """aiohttp is the SDK's faster transport, but slower to load, so the start-up row keeps the default."""
    return None if url.endswith("/start/v1") else DefaultAioHttpClient()


def openai_client(url):
    return AsyncOpenAI(base_url=url, api_key="unused", http_client=http_client(url))
