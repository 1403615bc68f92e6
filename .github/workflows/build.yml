name: Build

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: pip install build twine
      - run: python -m build && twine check --strict dist/*
      - name: Run the wheel outside the checkout
        run: pip install dist/*.whl && cd "$RUNNER_TEMP" && countclass demo
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
