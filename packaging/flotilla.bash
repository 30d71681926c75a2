# shellcheck shell=bash
# Completion for flotilla. The options come from its own --help, so they are never out of date.
_flotilla() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices i
    COMPREPLY=()
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        ((i + 1 == COMP_CWORD)) && mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return 0
    done
    if ((COMP_CWORD == 1)); then
        choices="run devices serve status stop map explain doctor --help --version"
    elif [[ $previous == --device-type ]]; then
        choices="gpu cpu all"
    elif [[ $previous == --gpu-direct ]]; then
        choices="auto on off"
    elif [[ $previous == --transport ]]; then
        choices="auto fast resilient"
    elif [[ $previous == --split ]]; then
        choices="auto always never"
    elif [[ $previous == --report-units || $previous == --report-memory ]]; then
        choices="member sum"
    elif [[ $previous == --check-access && $word == = ]]; then
        choices=strict word=
    elif [[ $previous == = && ${COMP_WORDS[COMP_CWORD - 2]} == --check-access ]]; then
        choices=strict
    elif [[ $previous == -x ]]; then
        choices=$(compgen -e)
    elif [[ $word == -* ]]; then
        choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | awk '/^  -/ { gsub(",", " ", $1); print $1 }')
    else
        return 0
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _flotilla flotilla
