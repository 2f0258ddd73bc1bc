PYTHON ?= python3
ARGS ?=

.PHONY: book test lint lab notebooks

book: .venv/.synced
	.venv/bin/deepr run $(ARGS)

test: .venv/.synced
	.venv/bin/pytest --numprocesses auto --dist loadfile $(ARGS)

lint: .venv/.synced
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

lab: .venv/.synced
	.uv/bin/uv sync --locked --extra dev --extra lab --quiet
	PATH="$(CURDIR)/.venv/bin:$$PATH" jupyter lab $(ARGS)

# The .py files are the source. `jupytext --sync` would follow file times, and can undo an edit.
notebooks: .venv/.synced
	.venv/bin/jupytext --quiet --to ipynb --update chapters/*.py

.venv/.synced: pyproject.toml uv.lock | .gensim
	.uv/bin/uv sync --locked --extra dev --compile-bytecode --quiet
	touch $@

.gensim: | .uv/bin/uv
	.uv/bin/python tools/gensim_source.py

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet --disable-pip-version-check uv
