"""Claude on Amazon Bedrock."""

import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

lazy from botocore.auth import SigV4Auth
lazy from botocore.awsrequest import AWSRequest
lazy from botocore.exceptions import BotoCoreError
lazy from botocore.session import Session

from tukang.errors import UsageError
from tukang.messages import Request
from tukang.models.anthropic.model import Anthropic
from tukang.models.base import OnText
from tukang.models.clouds.aws_events import FrameParser
from tukang.models.clouds.shared import claude_fields, foreign_address, from_environment, place, require
from tukang.models.transport.credentials import Credential, Grant, Outgoing, Token
from tukang.models.transport.http import Prepared, Provider
from tukang.models.transport.wire import encode

_BASE_URL_VARIABLE = "ANTHROPIC_BEDROCK_BASE_URL"


class _Signature(Credential):
    refusals = (401, 403)  # AWS answers 403 to a session that has expired.

    def __init__(self, given: Any, profile: str | None, region: str) -> None:
        self._given, self._profile, self._region = given, profile, region
        self._source: Any = None
        self._lock = threading.Lock()

    def grant(self, outgoing: Outgoing) -> Grant:
        with self._lock:
            if self._source is None or outgoing.refused:  # The file of keys may have new ones by now.
                found = self._given or Session(profile=self._profile)
                self._source = found.get_credentials() if hasattr(found, "get_credentials") else found
            if self._source is None:
                raise LookupError("no AWS credentials were found")
            keys = self._source.get_frozen_credentials()
        request = AWSRequest("POST", str(outgoing.url), dict(outgoing.headers), b"".join(outgoing.parts))
        SigV4Auth(keys, "bedrock", self._region).add_auth(request)
        return Grant(dict(request.headers), tuple(filter(None, (keys.secret_key, keys.token))))


class Bedrock(Anthropic):
    """`credential` may be botocore's credentials or a session. With no key either, it is this machine's."""

    _parser = FrameParser

    def __init__(
        self, name: str, *, region: str | None = None, profile: str | None = None, **options: Any
    ) -> None:
        require("botocore", "Bedrock", "bedrock")
        if profile:
            if options.get("api_key") or options.get("credential"):
                raise UsageError("Give only one of profile, api_key and credential.")
            options["api_key"] = ""
        region = region or getattr(options.get("credential"), "region_name", None)
        region = region or from_environment("AWS_REGION", "AWS_DEFAULT_REGION") or _region_of(profile)
        self.region, self._profile = place("region", region, "AWS_REGION"), profile
        address = f"https://bedrock-runtime.{self.region}.amazonaws.com"
        self.provider = Provider(address, _BASE_URL_VARIABLE, "AWS_BEARER_TOKEN_BEDROCK", name="bedrock")
        super().__init__(name, **options)
        self._headers.setdefault("Accept", "application/json")

    def _credential(self, given: Any, keyless: bool, usual_address: bool) -> Credential | None:
        from_aws = hasattr(given, "get_frozen_credentials") or hasattr(given, "get_credentials")
        if given is not None and not from_aws:
            return Token(given)
        if keyless and not usual_address:
            raise foreign_address(_BASE_URL_VARIABLE)
        return _Signature(given, self._profile, self.region) if from_aws or keyless or self._profile else None

    def prepare(self, request: Request, on_text: OnText | None) -> Prepared:
        usual = super().prepare(request, on_text)
        headers = (usual.headers or self._headers).copy()
        fields = claude_fields(usual.body, headers["anthropic-version"], "bedrock-2023-05-31")
        if betas := ",".join(headers.popall("anthropic-beta", ())):
            fields["anthropic_beta"] = _joined(self.settings, betas)
        method = "invoke-with-response-stream" if fields.pop("stream", None) else "invoke"
        path = f"{self.base_url.raw_path.rstrip('/')}/model/{quote(self.name, safe=':')}/{method}"
        url = self.base_url.with_path(path, encoded=True, keep_query=True)
        return Prepared(url, [encode(fields)], usual.new_reader, headers)


def _joined(settings: Mapping[str, Any], betas: str) -> list[str]:
    return list(dict.fromkeys([*(settings.get("anthropic_beta") or ()), *map(str.strip, betas.split(","))]))


def _region_of(profile: str | None) -> str | None:
    """This reads AWS's config file, and looks for no credentials."""
    try:
        region: str | None = Session(profile=profile).get_config_variable("region")
    except BotoCoreError as error:
        raise UsageError(f"{error}.") from None
    return region
