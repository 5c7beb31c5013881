#!/usr/bin/env bash
# Keeps one comment on a GitHub pull request up to date with the verdict that ci/merge.sh left.
#
#   ci/comment.sh NUMBER COMMIT
#
# It needs curl, jq, GITHUB_TOKEN, and the variables that GitHub sets. The comment is a courtesy:
# where GitHub refuses it, this says so and exits 0.
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "${BASH_SOURCE[0]}")/common.sh"

(($# == 2)) || fail "usage: ci/comment.sh NUMBER COMMIT"
for name in GITHUB_TOKEN GITHUB_API_URL GITHUB_SERVER_URL GITHUB_REPOSITORY GITHUB_RUN_ID; do
  [[ -n ${!name:-} ]] || fail "$name is not set; this script is for GitHub's jobs"
done
number=$1 commit=$2
marker='<!-- harness verdict -->'
page_size=100
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT

# ask METHOD PATH [OPTION...]: leaves the answer in $scratch/answer.
ask() {
  local status
  # The token goes in on stdin, so that it is in no command line.
  status=$(curl --silent --show-error --max-time 60 --request "$1" "${@:3}" --header @- \
    --header 'Accept: application/vnd.github+json' --header 'Content-Type: application/json' \
    --output "$scratch/answer" --write-out '%{http_code}' \
    "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues/$2" <<<"Authorization: Bearer $GITHUB_TOKEN") || true
  if [[ $status != 2?? ]]; then
    echo "::notice::No comment was written (HTTP $status); a fork's token cannot write one." \
      "The verdict is in this run's summary."
    exit 0
  fi
}

{
  echo "$marker"
  if [[ -s $out/summary.md ]]; then
    cat -- "$out/summary.md"
  else
    echo "### COULD NOT RUN: the gate gave no verdict"
  fi
  printf '\nFor %s, from [this run](%s).\n' "$commit" \
    "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
} | jq --raw-input --slurp '{body: .}' >"$scratch/comment"

# Anyone can write the marker, so only a bot's comment counts.
for ((page = 1; ; page++)); do
  ask GET "$number/comments?per_page=$page_size&page=$page"
  id=$(jq --arg marker "$marker" \
    'first(.[] | select(.user.type == "Bot" and (.body | startswith($marker))) | .id)' "$scratch/answer")
  if [[ -n $id ]] || (($(jq length "$scratch/answer") < page_size)); then break; fi
done

if [[ -n $id ]]; then
  ask PATCH "comments/$id" --data-binary "@$scratch/comment"
  echo "updated the comment on pull request $number"
else
  ask POST "$number/comments" --data-binary "@$scratch/comment"
  echo "commented on pull request $number"
fi
