name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Make room for the frameworks
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup /opt/hostedtoolcache
      # A repository's caches may hold 10 GB, which the frameworks exceed, so they are left out.
      - name: Keep the downloaded tools and the compiler's cache
        uses: actions/cache@v4
        with:
          path: |
            ~/cudaguard/ccache
            ~/cudaguard/tools-*
            ~/cudaguard/python*-*
            ~/cudaguard/glibc*-*
            ~/cudaguard/julia-*
            ~/cudaguard/toolkit-*
            ~/cudaguard/driver-*
          key: cudaguard-${{ hashFiles('tests/harness/environments.py') }}-${{ github.sha }}
          restore-keys: cudaguard-${{ hashFiles('tests/harness/environments.py') }}-
      - name: Run .ci/run on Debian 12
        run: |
          docker run --rm --init --shm-size=1g --security-opt seccomp=unconfined \
            --volume "$PWD:/src" --volume "$HOME/cudaguard:/root/.cache/cudaguard" \
            --workdir /src debian:12 sh -ec '
              apt-get update -qq
              apt-get install -qq -y ca-certificates git python3-venv
              git config --global --add safe.directory /src
              .ci/run'
          sudo chown -R "$USER" ~/cudaguard
