name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    env:
      COUNTCLASS_DATA_DIR: ${{ github.workspace }}/../countclass-data
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: pip install -e ".[test]"
      - run: pytest -n auto

  lint-and-docs:
    runs-on: ubuntu-latest
    env:
      COUNTCLASS_DATA_DIR: ${{ github.workspace }}/../countclass-data
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
          cache: pip
      - run: pip install -e ".[dask,excel,lint,docs]"
      - run: ruff check . && ruff format --check .
      - run: mypy
      - run: lint-imports
      - run: sphinx-build -W docs docs/_build
