# shellcheck shell=bash
# What the scripts share: installing what is missing, and building. Source it; it goes to the repository's root.
#
# FLOTILLA_INSTALL=0 installs nothing.
set -euo pipefail
script=$(realpath "$0")
cd "$(dirname "${BASH_SOURCE[0]}")/.."

step() { printf '== %s\n' "$*" >&2; }

refuse() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 2
}

# The comment at the top of a script is its help.
if [[ ${1:-} == -h || ${1:-} == --help ]]; then
    sed -n '1d; /^# shellcheck/q; s/^# \?//p' "$script"
    exit
fi

# Whether PACKAGE or PACKAGE:COMMAND is there. A command counts wherever it came from.
is_installed() {
    if [[ $1 == *:* ]]; then
        command -v "${1#*:}" >/dev/null
    else
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
    fi
}

# Fails if it cannot install them, and leaves the cause in $install_failure.
try_to_install() {
    [[ ${FLOTILLA_INSTALL:-1} != 0 ]] || return 0
    # The packages' equals may well be there.
    command -v apt-get >/dev/null || { install_failure="a library or a tool is missing, and there is no apt-get" && return 0; }
    local wanted missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    for wanted in "$@"; do
        is_installed "$wanted" || missing+=("${wanted%:*}")
    done
    ((${#missing[@]} > 0)) || return 0
    install_failure="cannot install ${missing[*]}"
    if ((EUID != 0)); then
        # On a cluster, sudo would ask for a password and then report the user to its administrators.
        if ! { id -nG | grep -qwE 'sudo|admin|wheel' && command -v sudo >/dev/null; } && ! sudo -n true 2>/dev/null; then
            install_failure+=": that needs root"
            return 1
        fi
        apt=(sudo "${apt[@]}")
    fi
    step "Installing ${missing[*]}"
    # The lists that are there may do, so only the second command counts.
    "${apt[@]}" update || true
    local errors
    errors=$("${apt[@]}" install --yes --no-install-recommends "${missing[@]}" 2>&1 >/dev/null) && return
    install_failure+=": ${errors:-apt-get has failed}"
    return 1
}

# A failure is only reported: the packages may be there by other means, and CMake names any that is not.
install_missing() {
    try_to_install "$@" || step "Going on, but $install_failure"
}

# For packages whose lack would show only after the build.
require_packages() {
    try_to_install "$@" || refuse "$install_failure"$'\n'"Install them yourself, or set FLOTILLA_INSTALL=0 to go on without."
}

case $(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release 2>/dev/null) in
bookworm | noble) llvm_packages=(llvm-16-dev libclang-16-dev libclang-cpp16-dev) ;;
jammy) llvm_packages=(llvm-15-dev libclang-15-dev libclang-cpp15-dev) ;;
*) llvm_packages=(llvm-dev libclang-dev libclang-cpp-dev) ;;
esac

# The tests are configured with everything else, hence Catch2.
# shellcheck disable=SC2034
build_packages=(g++:g++ cmake:cmake ninja-build:ninja pkg-config:pkg-config libopenmpi-dev openmpi-bin
    opencl-c-headers ocl-icd-opencl-dev pocl-opencl-icd libhwloc-dev libboost-dev libcli11-dev libfmt-dev
    nlohmann-json3-dev catch2 "${llvm_packages[@]}")

# configure PRESET FOLDER. A tree that `cmake -S . -B build` made keeps its generator.
configure() {
    if [[ -f $2/CMakeCache.txt ]]; then cmake -B "$2"; else cmake --preset "$1"; fi >/dev/null
}

# compile FOLDER [TARGET...]
compile() {
    local folder=$1
    shift
    step "Building in $folder/"
    cmake --build "$folder" --parallel "$(nproc)" --target "${@:-all}" >&2
}

# build PRESET [TARGET...]. It configures each time, so that CMake finds what was installed since.
build() {
    local preset=$1 folder=build
    shift
    [[ $preset == release ]] || folder=build-$preset
    configure "$preset" "$folder"
    compile "$folder" "$@"
}
