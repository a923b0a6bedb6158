"""Each cloud's requests, beside those that its vendor's SDK sends to the same server."""

import datetime

import anthropic
import botocore.auth
import openai
import pytest
from aiohttp import web
from azure.core.credentials import AccessToken
from azure.core.pipeline.transport import AioHttpTransport
from azure.identity.aio import ClientSecretCredential as AsyncClientSecretCredential
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials as AwsKeys
from cloud_server import FRAMES, cloud, frame, frames, no_logins  # noqa: F401
from google import genai
from google.oauth2.credentials import Credentials as GoogleUser

from tukang import Agent
from tukang.config import Config
from tukang.errors import MissingExtraError, ModelError, UsageError
from tukang.messages import Request, User
from tukang.models import AzureChat, AzureResponses, Bedrock, VertexClaude, VertexGemini, resolve
from tukang.models.clouds.aws_events import FrameParser

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("no_logins")
both_ways = pytest.mark.parametrize("stream", [False, True])

KEYS = AwsKeys("made-up-id", "made-up-secret-1", "made-up-session-1")
ARN = "arn:aws:bedrock:eu-west-1:123456789012:inference-profile/eu.anthropic.claude-sonnet-4-5-v1:0"
PLACE = {"project": "shop-1", "location": "europe-west4"}
MARKED = [
    {"role": "user", "content": [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]}
]


async def ask(model, stream=False):
    pieces = []
    reply = await model.reply(Request([User("Hi")]), pieces.append if stream else None)
    assert "".join(pieces) == (reply.message.text if stream else "")
    return reply.message.text


async def ask_claude(client, name, stream, **options):
    async with client:
        if not stream:
            return await client.messages.create(model=name, max_tokens=16_384, messages=MARKED, **options)
        async with client.messages.stream(
            model=name, max_tokens=16_384, messages=MARKED, **options
        ) as events:
            return await events.get_final_message()


def assert_alike(cloud, *headers, body=True):
    ours, theirs = cloud.seen
    assert ours.path == theirs.path
    assert [ours.headers.get(each) for each in headers] == [theirs.headers.get(each) for each in headers]
    assert not body or ours.body == theirs.body


def google_user(cloud):
    login = {"refresh_token": "made-up", "client_id": "made-up", "client_secret": "made-up"}
    return GoogleUser(None, token_uri=f"{cloud.url}/token", quota_project_id="billed-1", **login)


def bedrock(cloud, name=ARN, **options):
    return Bedrock(name, region="eu-west-1", base_url=cloud.url, **options)


@both_ways
async def test_bedrock_with_a_key_matches_the_sdk(cloud, stream):
    options = {"api_key": "made-up-key-1"}
    beta = {"anthropic-beta": "one, two"}
    assert await ask(bedrock(cloud, headers=beta, **options), stream) == "Hello there"
    sdk = anthropic.AsyncAnthropicBedrock(aws_region="eu-west-1", base_url=cloud.url, **options)
    assert (await ask_claude(sdk, ARN, stream, extra_headers=beta)).content[0].text == "Hello there"
    assert_alike(cloud, "authorization", "accept", "anthropic-beta", "content-type")


async def test_the_signature_fits_the_request_as_it_arrived(cloud, monkeypatch):
    monkeypatch.setattr(botocore.auth, "get_current_datetime", lambda: datetime.datetime(2027, 1, 1))
    await ask(bedrock(cloud, credential=KEYS))
    sent = cloud.seen[0]
    names = sent.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    again = AWSRequest("POST", cloud.url + sent.path, {name: sent.headers[name] for name in names}, sent.data)
    botocore.auth.SigV4Auth(KEYS, "bedrock", "eu-west-1").add_auth(again)
    assert again.headers["Authorization"] == sent.headers["authorization"]
    assert {"host", "x-amz-date", "x-amz-security-token"} <= set(names)


async def test_an_expired_aws_session_is_tried_once_more_and_not_quoted(cloud):
    cloud.first = [web.json_response({"message": f"{KEYS.token} expired"}, status=403) for _ in range(2)]
    with pytest.raises(ModelError, match="expired") as caught:
        await ask(bedrock(cloud, credential=KEYS))
    assert (len(cloud.seen), caught.value.kind, KEYS.token in str(caught.value)) == (2, "auth", False)


def test_frames_can_be_split_anywhere():
    data, parser = b"".join(frames()), FrameParser()
    events = [event for n in range(len(data)) for event in parser.feed(data[n : n + 1])]
    assert events == FrameParser().feed(data)
    assert len(events) == len(frames())


def exception(kind, message):
    return frame({"message": message}, message_type="exception", exception_type=kind)


@pytest.mark.parametrize(
    ("ending", "kind", "words"),
    [
        (exception("throttlingException", "Slow down"), "rate_limit", "Slow down"),
        (exception("validationException", "Input is too long for requested model."), "context_full", "long"),
        (exception("modelStreamErrorException", "Broke"), "unavailable", "Broke"),
        (frames()[1][:-1] + b"?", "unavailable", "damaged"),
        (frames()[1][:-9], "unavailable", "ended before"),
    ],
    ids=["throttled", "too long", "broke", "checksum", "cut"],
)
async def test_a_bedrock_stream_that_fails(cloud, ending, kind, words):
    cloud.first = [web.Response(body=frames()[0] + ending, content_type=FRAMES)]
    with pytest.raises(ModelError, match=words) as caught:
        await ask(bedrock(cloud, api_key="made-up-key-1", retries=0), stream=True)
    assert caught.value.kind == kind


@both_ways
async def test_claude_on_vertex_matches_the_sdk(cloud, stream):
    name, login = "claude-sonnet-4-5@20250929", google_user(cloud)
    assert (
        await ask(VertexClaude(name, base_url=cloud.url, credential=login, **PLACE), stream) == "Hello there"
    )
    sdk = anthropic.AsyncAnthropicVertex(
        project_id="shop-1", region="europe-west4", base_url=f"{cloud.url}/v1", credentials=login
    )
    await ask_claude(sdk, name, stream)
    assert_alike(cloud, "authorization", "content-type")


@both_ways
async def test_gemini_on_vertex_matches_the_sdk(cloud, stream):
    login = google_user(cloud)
    model = VertexGemini("gemini-3-pro", base_url=cloud.url, credential=login, **PLACE)
    assert await ask(model, stream) == "Hello there"
    client = genai.Client(vertexai=True, credentials=login, http_options={"base_url": cloud.url}, **PLACE)
    async with client.aio as sdk:
        if stream:
            assert [
                _ async for _ in await sdk.models.generate_content_stream(model=model.name, contents="Hi")
            ]
        else:
            await sdk.models.generate_content(model=model.name, contents="Hi")
    assert_alike(cloud, "authorization", "x-goog-user-project", "x-goog-api-key", body=False)
    assert cloud.seen[0].body["contents"] == cloud.seen[1].body["contents"]


async def test_a_google_token_is_kept_until_it_is_refused(cloud):
    model = VertexGemini("m", base_url=cloud.url, credential=google_user(cloud), **PLACE)
    await ask(model)
    cloud.first = [web.json_response({}, status=401)]
    await ask(model)
    assert [each.headers["authorization"][-1] for each in cloud.seen] == ["1", "1", "2"]


@both_ways
@pytest.mark.parametrize("kind", [AzureChat, AzureResponses])
async def test_azure_matches_the_sdk(cloud, kind, stream):
    assert (
        await ask(kind("mine", base_url=cloud.url, credential=lambda: "made-up-1"), stream) == "Hello there"
    )
    async with openai.AsyncAzureOpenAI(
        base_url=f"{cloud.url}/openai/v1", api_version="v1", azure_ad_token_provider=lambda: "made-up-1"
    ) as sdk:
        create = sdk.chat.completions.create if kind is AzureChat else sdk.responses.create
        await create(**cloud.seen[0].body)
    cloud.seen[1].path = cloud.seen[1].path.removesuffix("?api-version=v1").replace("/deployments/mine", "")
    assert_alike(cloud, "authorization", "api-key")


async def test_an_entra_token_is_fetched_by_azure_identity_and_kept(cloud):
    class ToLoopback(AioHttpTransport):
        """The library insists on an https address."""

        async def send(self, request, **options):
            request.url = f"{cloud.url}/token"
            return await super().send(request, **options)

    login = AsyncClientSecretCredential("t", "c", "made-up", authority="127.0.0.1:1", transport=ToLoopback())
    async with login:
        model = AzureResponses("mine", base_url=cloud.url, credential=login)
        assert [await ask(model), await ask(model)] == ["Hello there"] * 2
    assert [each["scope"] for each in cloud.logins] == ["https://cognitiveservices.azure.com/.default"]
    assert cloud.seen[1].headers["authorization"] == "Bearer made-up-token-1"


async def test_with_no_credential_the_machines_login_is_used(cloud, monkeypatch):
    class Login:
        def get_token(self, *scopes, **options):
            return AccessToken("made-up-entra-1", 2**40)

    monkeypatch.setattr("tukang.models.clouds.azure.DefaultAzureCredential", Login)
    monkeypatch.setattr(
        "tukang.models.clouds.vertex.default_credentials", lambda _: (google_user(cloud), None)
    )
    monkeypatch.setattr("botocore.credentials.CredentialResolver.load_credentials", lambda _: KEYS)
    for name in ("GOOGLE_VERTEX", "ANTHROPIC_VERTEX", "ANTHROPIC_BEDROCK"):
        monkeypatch.setenv(f"{name}_BASE_URL", cloud.url)
    for name in ("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "AWS_REGION"):
        monkeypatch.setenv(name, "here-1")
    for name in ("ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(name, "not-for-this-server")
    for spec in ("vertex:gemini-3-pro", "vertex:claude-opus-5", f"bedrock:{ARN}"):
        assert (resolve(spec).spec, (await Agent(spec).run("Hi")).output) == (spec, "Hello there")
    await ask(AzureChat("mine", base_url=cloud.url, entra=True))
    await ask(AzureChat("mine", base_url=cloud.url))
    starts = [each.headers.get("authorization", "")[:18] for each in cloud.seen]
    assert starts == [*["Bearer made-up-tok"] * 2, "AWS4-HMAC-SHA256 C", "Bearer made-up-ent", ""]
    assert "not-for-this-server" not in str([each.headers for each in cloud.seen])


async def test_from_a_config_file(cloud, tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", cloud.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "made-up-key-1")
    (tmp_path / "cloud_login.py").write_text("def token():\n    return 'made-up-1'\n")
    common = f'base_url = "{cloud.url}"\ncredential = "cloud_login:token"'
    for table in (
        'name = "azure-responses:mine"',
        f'name = "azure:mine"\n{common}',
        f'name = "bedrock:m"\nregion = "eu-west-1"\n{common}',
        f'name = "vertex:claude-opus-5"\nproject = "p"\nlocation = "eu"\n{common}',
    ):
        (file := tmp_path / "agent.toml").write_text(f"[model]\n{table}\n")
        assert (await Config(file).agent().run("Hi")).output == "Hello there"
    sent = [(each.headers.get("api-key"), each.headers.get("authorization")) for each in cloud.seen]
    assert sent == [("made-up-key-1", None), *[(None, "Bearer made-up-1")] * 3]


@pytest.mark.parametrize("location", ["global", "eu", "us-east5"])
def test_addresses_are_the_sdks(location):
    sdk = anthropic.AnthropicVertex(region=location, project_id="p", access_token="made-up")
    assert VertexClaude("m", project="p", location=location).base_url.host == sdk.base_url.host


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Bedrock("m"), "AWS_REGION"),
        (lambda: Bedrock("m", profile="absent"), "absent"),
        (lambda: Bedrock("m", region="a.example/"), "not the name of a region"),
        (lambda: Bedrock("m", region="r", profile="p", api_key="k"), "only one"),
        (lambda: Bedrock("m", region="r", base_url="http://127.0.0.1:1"), "goes only to"),
        (lambda: VertexGemini("m", location="eu"), "GOOGLE_CLOUD_PROJECT"),
        (lambda: VertexGemini("m", project="p"), "GOOGLE_CLOUD_LOCATION"),
        (lambda: VertexGemini("m", base_url="http://127.0.0.1:1", **PLACE), "goes only to"),
        (lambda: AzureChat("m", base_url="http://127.0.0.1:1", entra=True, api_key="k"), "not both"),
    ],
)
def test_mistakes(make, words):
    with pytest.raises(UsageError, match=words):
        make()


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setattr("tukang.models.clouds.shared.find_spec", lambda _: None)
    with pytest.raises(MissingExtraError, match='"azure" extra'):
        AzureChat("m", base_url="https://mine.openai.azure.com")
