# Runs a suite as four shards at once, then merges them and gates the whole.
# Copy it to .github/workflows/. dreamcheck's docs/clusters.md lists what to set up first.
name: Agent regression in shards

on: workflow_dispatch

permissions:
  contents: read

env:
  SUITE: my-suite
  DREAMCHECK_URL: ${{ vars.DREAMCHECK_URL }}
  DREAMCHECK_SHA256: ${{ vars.DREAMCHECK_SHA256 }}

jobs:
  shard:
    strategy:
      fail-fast: false # the other shards' trials are paid for, and are needed
      matrix:
        shard: [1, 2, 3, 4]
    runs-on: ubuntu-24.04
    environment: dreamcheck # holds the key
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Install dreamcheck
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output dreamcheck.tar.gz "${DREAMCHECK_URL:?}"
          echo "${DREAMCHECK_SHA256:?}  dreamcheck.tar.gz" | sha256sum --check
          mkdir bin
          tar -xzf dreamcheck.tar.gz -C bin dreamcheck
          echo "$PWD/bin" >> "$GITHUB_PATH"

      - name: Fetch what an earlier attempt finished
        if: github.run_attempt > 1
        uses: actions/download-artifact@v8
        with:
          pattern: shard-${{ matrix.shard }}
          merge-multiple: true
          path: reports/shards

      # Each shard has its own budget, so the four can spend $20.
      - name: Run the shard
        timeout-minutes: 300
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          K: ${{ matrix.shard }}
          N: ${{ strategy.job-total }}
        run: exec dreamcheck run "$SUITE" --shard "$K/$N" --rounds 20 --budget 5 --out "reports/shards/$K"

      - name: Keep the shard
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: reports/shards
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }} # a missing or unfinished shard fails the gate, where skipping would hide it
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Install dreamcheck
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output dreamcheck.tar.gz "${DREAMCHECK_URL:?}"
          echo "${DREAMCHECK_SHA256:?}  dreamcheck.tar.gz" | sha256sum --check
          mkdir bin
          tar -xzf dreamcheck.tar.gz -C bin dreamcheck
          echo "$PWD/bin" >> "$GITHUB_PATH"

      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
          path: reports/shards

      - name: Merge and gate
        run: |
          report() { dreamcheck report reports/shards/* --baseline main --require facts "$@"; }
          # Exit codes 1 and 3 wait for the last line, so that a failed gate has its reports.
          report --format md >> "$GITHUB_STEP_SUMMARY" || [[ $? == [13] ]]
          report --format junit --output reports/junit.xml || [[ $? == [13] ]]
          report

      - name: Keep JUnit
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: junit
          path: reports/junit.xml
          overwrite: true
          if-no-files-found: ignore
