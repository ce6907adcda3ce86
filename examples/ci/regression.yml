# Fails a pull request that makes the agent worse than baselines/main.json, or that breaks a fact.
# Copy it to .github/workflows/. dreamcheck's docs/clusters.md lists what to set up first.
name: Agent regression

# Never pull_request_target: a suite can name any address for its model, so a fork must not get the key.
on: pull_request

permissions:
  contents: read

# A new push ends the run that it makes pointless, and its spending.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  SUITE: my-suite
  DREAMCHECK_URL: ${{ vars.DREAMCHECK_URL }}
  DREAMCHECK_SHA256: ${{ vars.DREAMCHECK_SHA256 }}

jobs:
  # Without the key, as for a fork, this job fails. Do not skip it then: a skipped check counts as passed.
  gate:
    runs-on: ubuntu-24.04
    environment: dreamcheck # holds the key; give it required reviewers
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

      - name: Run the suite
        timeout-minutes: 60
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: exec dreamcheck run "$SUITE" --baseline main --require facts --budget 10 --out reports/ci

      - name: Write the summary and JUnit
        if: ${{ !cancelled() && hashFiles('reports/ci/log.jsonl') != '' }}
        run: |
          # Exit codes 1 and 3 only repeat what the run said.
          report() { dreamcheck report reports/ci --baseline main --require facts "$@" || [[ $? == [13] ]]; }
          report --format md >> "$GITHUB_STEP_SUMMARY"
          report --format junit --output reports/ci/junit.xml

      - name: Keep the run
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: dreamcheck-${{ github.run_attempt }}
          path: reports/ci
          if-no-files-found: ignore
