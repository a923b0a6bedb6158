PYTHON ?= python3
BIN := .venv/bin
NODE_BIN := tests/node/node_modules/.bin
SAY := One of my orders arrived broken. Please refund it.

.PHONY: test lint docs demo refund-desk support-desk sales-report research constraints

.venv: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable ".[dev]"
	touch .venv

# Apart, since it holds jsonschema-rs to an old release.
.venv/schemathesis: | .venv
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --python $@/bin/python --compile-bytecode schemathesis==4.32.5

# A server of the oldest revision, for the client's tests.
.venv/old-mcp: | .venv
	$(BIN)/uv venv --quiet --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --python $@/bin/python --compile-bytecode mcp==1.6.0

tests/node/node_modules: tests/node/package.json
	if command -v npm >/dev/null; then \
		cd tests/node && npm install --silent --no-package-lock --no-audit --no-fund --ignore-scripts && touch node_modules; \
	fi

test: .venv .venv/schemathesis .venv/old-mcp tests/node/node_modules
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 3 --dist loadfile

demo: .venv
	$(BIN)/tukang run --model local --files examples/demo "Read invoice.txt and multiply the quantity by the price."

refund-desk: .venv
	$(BIN)/python examples/services.py run --agent examples/refund_desk.py:agent $(ARGS) \
		"Order A-1 arrived broken. Refund all that was paid for it."

support-desk: .venv
	$(BIN)/python examples/services.py run --agent examples/support_desk.py:agent \
		--principal ana --conversation ana-1 $(ARGS) "$(SAY)"

sales-report: .venv
	$(BIN)/python examples/services.py run --agent examples/sales_report.py:agent $(ARGS) \
		"Query the total revenue of each region, then send an email with the figures to finance@acme.test."

research: .venv
	$(BIN)/python examples/services.py run --agent examples/research.py:agent $(ARGS) \
		"Find out how to dry and glue teak."

lint: .venv tests/node/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NODE_BIN)/biome check --error-on-warnings
	$(NODE_BIN)/tsc --project src/tukang/server/console

docs: .venv
	$(BIN)/mkdocs build

constraints: .venv
	$(BIN)/uv pip compile --quiet --universal --no-header --no-annotate --upgrade --python-version 3.15 --extra dev pyproject.toml -o constraints.txt
