"""The npm packages of tests/node/package.json, which `make test` installs."""

import json
import shutil
from pathlib import Path

import pytest
from support import require

FOLDER = Path(__file__).parent / "node"


@pytest.fixture(scope="session")
def node_folder():
    """The folder that holds node_modules. A script run from here can import the TypeScript SDK."""
    wanted = json.loads((FOLDER / "package.json").read_text())["dependencies"]
    installed = all((FOLDER / "node_modules" / name).exists() for name in wanted)
    require(shutil.which("node") and installed, "Needs Node.js, and `make tests/node/node_modules`.")
    return FOLDER


def npm_server(folder, name):
    """The script that `node` runs for the "filesystem" or the "everything" server."""
    return str(folder / f"node_modules/@modelcontextprotocol/server-{name}/dist/index.js")
