name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        # A wheel needs a C library at least as new as its builder's, so these are the oldest.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
        python: ["3.11", "3.12", "3.13"]
        torch: ["2.13.0", "2.16.0"]
        build: [cpu, cu130]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: >-
          pip install --no-cache-dir torch==${{ matrix.torch }}
          --index-url https://download.pytorch.org/whl/${{ matrix.build }}
      - run: pip install "setuptools>=77" ninja numpy pytest hypothesis
      - run: make wheel PYTHON=python
      - run: make test-install PYTHON=python ARGS="--wheel $(ls dist/*.whl)"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}-python${{ matrix.python }}-torch${{ matrix.torch }}-${{ matrix.build }}
          path: dist/*.whl
