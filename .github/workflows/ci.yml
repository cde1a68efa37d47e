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
      - name: Run .ci/run on Debian 12
        run: |
          docker run --rm --init --shm-size=1g --security-opt seccomp=unconfined \
            --volume "$PWD:/src" --workdir /src debian:12 sh -ec '
              apt-get update -qq
              apt-get install -qq -y ca-certificates git python3-venv
              git config --global --add safe.directory /src
              .ci/run'
