# shellcheck shell=bash
# What the checks of the installations share. Source it. It makes $work, with a clone and an empty home in it.
set -euo pipefail

repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet "file://$repository" "$work/clone"
export HOME=$work/home
mkdir "$HOME"

step() { printf '== %s\n' "$*"; }

# In the clone: the commands that docs/installing.md leaves to this script.
run_manual() {
    local commands
    commands=$(sed -n "\|<!-- run by packaging/${0##*/} -->|,/^\`\`\`\$/p" "$work/clone/docs/installing.md" | sed '1,2d; $d')
    [[ -n $commands ]]
    (cd "$work/clone" && bash -ec "$commands" </dev/null)
}

# The demo's, from the installation on the PATH.
main_job() {
    flotilla run -n 2 --device-type cpu --one-device --split always --stats stats.json -- flotilla-example 128 20 none
    grep -qE '"split_launches": *[1-9]' stats.json
} </dev/null
export -f main_job
