name: dreamcheck
description: Fails a pull request whose edit to an agent's notes makes the agent worse. It costs nothing if the notes are unchanged.

inputs:
  suite:
    description: The suite's folder.
    required: true
  against:
    description: The commit or branch to compare with. The default is the pull request's base, or what a push replaced.
    default: ""
  budget:
    description: The most to spend, in dollars. The default is the suite's, or else 10.
    default: ""
  out:
    description: The run's folder.
    default: reports/dreamcheck
  token:
    description: Fetches the commit to compare with. The run does not get it.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install dreamcheck, unless it is on PATH
      shell: bash
      run: command -v dreamcheck || cargo install --locked --no-default-features --path "$GITHUB_ACTION_PATH"

    - name: Fetch the commit to compare with
      id: base
      shell: bash
      env:
        AGAINST: ${{ inputs.against }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        TOKEN: ${{ inputs.token }}
      run: '"$GITHUB_ACTION_PATH/action/fetch-base.sh"'

    - name: Compare the notes
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
        BASE: ${{ steps.base.outputs.commit }}
        BUDGET: ${{ inputs.budget }}
        OUT: ${{ inputs.out }}
      run: '"$GITHUB_ACTION_PATH/action/compare.sh"'
