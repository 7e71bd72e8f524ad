name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        # musl, because a static glibc loads the host's modules to look up a name, and can crash in them.
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq && sudo apt-get install -qqy musl-tools
          echo CC=musl-gcc >>"$GITHUB_ENV"
      - run: cargo build --locked --release --target "$TARGET"
      - name: Run the main job, and pack
        run: |
          name="mixtrace-$GITHUB_REF_NAME-$TARGET"
          mkdir -p "$name/completions"
          cp "target/$TARGET/release/mixtrace" README.md CHANGELOG.md LICENSE-* "$name"
          "$name/mixtrace" run examples/calibrate.toml
          for shell in bash zsh fish; do
            "$name/mixtrace" completions "$shell" >"$name/completions/mixtrace.$shell"
          done
          tar -czf "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: mixtrace-*.tar.gz

  publish:
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum mixtrace-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes mixtrace-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

  image:
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker build --file deploy/Containerfile --tag "$image" .
          docker run --rm "$image" --version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$image"
        env:
          TOKEN: ${{ github.token }}
