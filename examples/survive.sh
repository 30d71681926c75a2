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

undisturbed=$("${simulate[@]}" | grep checksum)
echo "With no fault:    $undisturbed"

exec {output}< <(exec "${simulate[@]}")
run=$!
while read -r -u "$output" line; do
    case $line in
    "0% "*) victim=$(rank_2 "$run") ;;
    "50% "*) kill -KILL "$victim" ;;
    *checksum*) disturbed=$line ;;
    esac
done
wait "$run"
echo "With a lost rank: $disturbed"
[[ $disturbed == "$undisturbed" ]]
