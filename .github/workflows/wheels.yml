# Builds the wheels. Checked with actionlint (.ci/workflow); it has never run on GitHub.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    name: ${{ matrix.build }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { build: manylinux_x86_64, runner: ubuntu-24.04 }
          - { build: manylinux_aarch64, runner: ubuntu-24.04-arm }
          - { build: macosx_x86_64, runner: macos-15-intel, oldest: "10.15" }
          - { build: macosx_arm64, runner: macos-15, oldest: "11.0" }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"

      # Homebrew's libomp is built for the runner's own macOS, and would shut out older ones.
      - if: runner.os == 'macOS'
        uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: openmp
          create-args: llvm-openmp=19
          micromamba-root-path: ${{ runner.temp }}/conda
          init-shell: none

      - run: python -m pip install cibuildwheel==4.4.0
      - run: python -m cibuildwheel --only "cp311-${{ matrix.build }}"
        env:
          CIBW_ENVIRONMENT_MACOS: >-
            MACOSX_DEPLOYMENT_TARGET=${{ matrix.oldest }}
            PYKERNELS_LIBOMP=${{ runner.temp }}/conda/envs/openmp

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.build }}
          path: wheelhouse/*.whl
          if-no-files-found: error
