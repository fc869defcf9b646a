name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: packaging/release
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: target/dist
  check:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - name: Check that the package runs a session
        run: |
          sha256sum --check SHA256SUMS
          sudo apt-get install -y ./paddock_*_"$(dpkg --print-architecture)".deb
          test "v$(paddock --version | cut -d' ' -f2)" = "$GITHUB_REF_NAME"
          cd "$(mktemp -d)"
          paddock exec -- touch made
          test -e made
  publish:
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/*
