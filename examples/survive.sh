#!/bin/bash
# Runs the fluid simulation twice as one device. The second time a rank is killed, and the flow ends with the same bytes.
#
#   examples/survive.sh [BUILD [SIDE [STEPS]]]
set -euo pipefail

build=${1:-build}
simulate=("$build/bin/flotilla" run -n 3 --one-device --split always --survive --
    "$build/examples/lattice_boltzmann" "${2:-256}" "${3:-3000}" none)

descendants() {
    local child
    for child in $(pgrep -P "$1"); do echo "$child" && descendants "$child"; done
}

# Of the run with that process id.
rank_2() {
    local pid
    for pid in $(descendants "$1"); do
        [[ $(ps -o comm= -p "$pid") == flotilla-rank ]] || continue
        if grep -qzxE 'PMIX?_RANK=2' "/proc/$pid/environ"; then echo "$pid"; fi
    done
}

start=$SECONDS
undisturbed=$("${simulate[@]}" | grep checksum)
echo "With no fault:    $undisturbed"

output=$(mktemp)
trap 'rm -f "$output"' EXIT
halfway=$(((SECONDS - start + 1) / 2))
"${simulate[@]}" >"$output" &
sleep "$halfway"
victim=$(rank_2 $!)
[[ -n $victim ]] || { echo "The run was over before a rank could be killed: give it more steps." >&2 && exit 1; }
kill -KILL "$victim"
wait $!
disturbed=$(grep checksum "$output")
echo "With a lost rank: $disturbed"
[[ $disturbed == "$undisturbed" ]]
