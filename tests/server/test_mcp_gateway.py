"""What `tukang mcp` passes on from the servers behind it."""

import base64
import json
import sys
from pathlib import Path

import mcp_types as types
import pytest
from mcp import Client, MCPError, StdioServerParameters
from support import command


def gateway(folder, script, **options):
    server = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / script), "effects"]}
    (folder / "servers.json").write_text(json.dumps({"mcpServers": {"trips": server}}))
    program, *rest = command("mcp", "--mcp", "servers.json", "--journal", "runs.db", "--wait", 0)
    return Client(StdioServerParameters(command=program, args=rest, cwd=folder), **options)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_all_is_passed_on_and_a_read_taints(tmp_path, mode):
    asked, progress = [], []

    async def approve(_, form):
        asked.append(form.message)
        return types.ElicitResult(action="accept", content={"approve": True})

    async def note(*report):
        progress.append(report)

    async with gateway(tmp_path, "full_mcp.py", mode=mode, elicitation_callback=approve) as client:
        assert "Book early." in client.instructions
        count, _ = (await client.list_tools()).tools
        assert count.annotations.read_only_hint and not count.annotations.destructive_hint
        assert count.output_schema["required"] == ["result"]
        [today] = (await client.list_resources()).resources
        assert (await client.read_resource(today.uri)).contents[0].text == "x" * 30_000 and not asked
        result = await client.call_tool("count", progress_callback=note)
        assert result.structured_content == {"result": 7} and progress == [(1, 2, "half")]
        assert "trips_read_resource" in asked[0]
        [template] = (await client.list_resource_templates()).resource_templates
        [solo] = (await client.read_resource(template.uri_template.format(city="Solo"))).contents
        assert base64.b64decode(solo.blob) == b"Solo" and len(asked) == 2
        [plan] = (await client.list_prompts()).prompts
        [message] = (await client.get_prompt(plan.name, {"city": "Solo"})).messages
        assert message.content.text == "Plan a day in Solo."
        with pytest.raises(MCPError, match="no prompt"):
            await client.get_prompt("other")


async def test_a_servers_form_reaches_the_user(tmp_path):
    async def fill(_, form):
        [field] = form.requested_schema["properties"]
        return types.ElicitResult(action="accept", content={field: {"approve": True, "seat": "4A"}[field]})

    async with gateway(tmp_path, "asking_mcp.py", mode="legacy", elicitation_callback=fill) as client:
        assert (await client.call_tool("book")).content[0].text == "4A"
    assert (tmp_path / "effects").read_text().split() == ["began", "4A"]


async def test_a_wait_for_input_is_not_called_one_for_approval(tmp_path):
    async def approve_only(_, form):
        action = "accept" if "approve" in form.requested_schema["properties"] else "cancel"
        return types.ElicitResult(action=action, content={"approve": True})

    async with gateway(tmp_path, "asking_mcp.py", elicitation_callback=approve_only) as client:
        told = (await client.call_tool("book")).content[0].text
    assert "waits for a person's input" in told and "Not run" not in told
