name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95" # rust-version in Cargo.toml

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The container's glibc is older than the runner's, so the binary starts on more systems.
          - { runner: ubuntu-24.04, container: "rust:1.95-bookworm", target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm", target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo build --release --locked --target "$TARGET"
      - name: Check that the tag names this version
        run: diff <(echo "dreamcheck ${GITHUB_REF_NAME#v}") <("target/$TARGET/release/dreamcheck" --version)
      - name: Pack
        run: tar -czf "dreamcheck-$GITHUB_REF_NAME-$TARGET.tar.gz" LICENSE README.md -C "target/$TARGET/release" dreamcheck
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dreamcheck-*.tar.gz
          if-no-files-found: error

  # Only this job can write to the repository, and it runs none of the code that was built.
  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: sha256sum dreamcheck-*.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dreamcheck-*.tar.gz SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
