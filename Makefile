PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PORT ?= $(or $(LOANTREE_PORT),8000)
SAMPLE := data/applicants.csv data/policy.toml
RULES :=
DEMO_HOME := .loantree-demo

.DEFAULT_GOAL := help
.PHONY: help run demo train test lint bench docs lock

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "make %-6s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

run: $(VENV)/.runtime ## Set up, train the sample if no model is live, and serve [PORT=8000]
	@$(BIN)/loantree welcome $(SAMPLE) $(if $(RULES),--rules $(RULES)) --port $(PORT)
	@exec $(BIN)/loantree serve --port $(PORT)

demo: ## Serve two made-up products, one grown and one of rules, from a state folder of their own
	@LOANTREE_HOME=$(DEMO_HOME) LOANTREE_DATABASE_URL= $(MAKE) --no-print-directory run \
		SAMPLE="data/book.csv data/book.toml" RULES=data/auto.toml

train: $(VENV)/.runtime ## Retrain and go live [DATA=loans.csv POLICY=policy.toml PRODUCT=auto ARGS="--cutoff 0.8"]
	@if [ -d $(DEMO_HOME) ] && [ -z "$$LOANTREE_HOME$$LOANTREE_DATABASE_URL" ]; then echo \
		"This trains the store of 'make run'. For the demo's: make train LOANTREE_HOME=$(DEMO_HOME)" >&2; fi
	@$(BIN)/loantree retrain $(if $(DATA),"$(DATA)") $(if $(POLICY),--policy "$(POLICY)") \
		$(if $(PRODUCT),--product "$(PRODUCT)") --otherwise $(SAMPLE) $(ARGS)

test: $(VENV)/.test ## Run the tests [ARGS="-k reasons"]
	$(BIN)/pytest -n auto --dist loadfile $(ARGS)

lint: $(VENV)/.test $(VENV)/.lint ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: $(VENV)/.test $(VENV)/.bench $(VENV)/.peers ## Measure loantree beside its peers [ONLY="accuracy serving"]
	PEERS_PYTHON=$(abspath $(VENV))/peers/bin/python $(BIN)/python -m tests.benchmarks $(ONLY)

docs: $(VENV)/.runtime ## Write the manual's generated pages and the model's schema again
	$(BIN)/python scripts/reference.py

lock: ## Pin the dependencies again (needs uv)
	scripts/lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "loantree needs Python 3.11 or later: set PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: requirements/runtime.txt pyproject.toml | $(BIN)/python
	@echo "Installing loantree into $(VENV)." >&2
	@$(PIP) -r $< && $(PIP) --no-deps -e . && touch $@

$(VENV)/.peers: requirements/peers.txt | $(BIN)/python
	$(BIN)/python -m venv $(VENV)/peers
	@$(VENV)/peers/bin/python -m pip install --quiet -r $< && touch $@

$(VENV)/.%: requirements/%.txt $(VENV)/.runtime
	@echo "Installing the $* tools." >&2
	@$(PIP) -r $< && touch $@
