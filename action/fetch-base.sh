#!/usr/bin/env bash
# Makes sure that the checkout has the commit to compare with, and writes its id to the step's output.
set -euo pipefail

wanted=${AGAINST:-}
# A pull request is checked out as a merge, whose first parent may be newer than the event's base.
if [[ -z $wanted && ${GITHUB_EVENT_NAME:-} == pull_request && $(git rev-parse HEAD) == "${GITHUB_SHA:-}" ]]; then
  parents=$(git cat-file commit HEAD | sed -n '2,3s/^parent //p')
  [[ $parents != *$'\n'* ]] || wanted=${parents%$'\n'*}
fi
wanted=${wanted:-${EVENT_BASE:-}}
if [[ $wanted =~ ^0*$ ]]; then
  echo "error: this event has no commit to compare with; set the input 'against'" >&2
  exit 2
fi

if ! commit=$(git rev-parse --quiet --verify --end-of-options "$wanted^{commit}"); then
  options=(--quiet --no-tags)
  [[ $(git rev-parse --is-shallow-repository) == false ]] || options+=(--depth 1)
  header=http.${GITHUB_SERVER_URL:-https://github.com}/.extraheader
  if [[ -n ${TOKEN:-} ]] && ! git config --get "$header" >/dev/null; then
    credentials=$(printf 'x-access-token:%s' "$TOKEN" | base64 | tr -d '\n')
    export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=$header GIT_CONFIG_VALUE_0="Authorization: Basic $credentials"
  fi
  git fetch "${options[@]}" -- origin "${wanted#origin/}"
  commit=$(git rev-parse 'FETCH_HEAD^{commit}')
fi
echo "commit=$commit" >>"$GITHUB_OUTPUT"
