name: macOS

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: macos-15
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run
      # The browser and desktop contracts on the real back ends. Hosted runners grant their jobs accessibility.
      - run: .venv/bin/deskhand conformance --strict
        if: ${{ !cancelled() }}
      - run: .venv/bin/deskhand conformance --strict --only sandbox
        if: ${{ !cancelled() }}
      - run: .venv/bin/deskhand conformance --strict --only undo
        if: ${{ !cancelled() }}
