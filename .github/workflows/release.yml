name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      # Built on Debian 12, so that it runs on every newer system too.
      - run: docker run --rm -v "$PWD:/source" -w /source rust:1.95-bookworm packaging/deb
      - name: Check that the package runs the main job
        run: |
          sudo apt-get install -y ./target/paddock_*.deb
          test "v$(paddock --version | cut -d' ' -f2)" = "$GITHUB_REF_NAME"
          cd "$(mktemp -d)" && paddock exec -- touch made
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir dist && cp target/paddock_*.deb target/release/paddock dist
          (cd dist && sha256sum paddock paddock_*.deb > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --notes-file CHANGELOG.md dist/*
