# shellcheck shell=bash
# The set-up that ./run and ./test share. They set `root` to the checkout, then source this.

venv=$root/.venv

# The platform that envs/lock resolves for.
locked_platform="Python 3.11 on Linux x86_64"

# install_lock NAME: installs envs/NAME.lock into .venv, unless that was done already.
install_lock() {
    local lock=$root/envs/$1.lock stamp=$venv/.installed-$1
    cmp -s "$lock" "$stamp" && return
    echo "Installing envs/$1.lock into .venv" >&2
    "$venv/bin/python" -c 'import pip' 2>/dev/null || "$venv/bin/python" -m ensurepip >/dev/null
    # pip compiles the bytecode, so that no job has to.
    local install=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check) here
    here=$("$venv/bin/python" "$root/envs/unlocked.py" platform)
    if [[ $here == "$locked_platform" ]]; then
        "${install[@]}" --require-hashes --no-deps --requirement "$lock"
    else
        echo "It is for $locked_platform. For $here, pip chooses what it must." >&2
        local wanted=$venv/$1.txt versions=$venv/versions.txt
        "$venv/bin/python" "$root/envs/unlocked.py" "$1" >"$wanted"
        locked_versions >"$versions"
        install+=(--requirement "$wanted")
        "${install[@]}" --constraint "$versions" 2>/dev/null || "${install[@]}" || {
            echo "Cannot install for $here; docs/commands.md lists the platforms." >&2
            exit 1
        }
    fi
    cp "$lock" "$stamp"
}

# Without hashes, so that pip may take the build that suits this machine. A user's own stays.
install_torch() {
    "$venv/bin/python" -c 'import importlib.metadata as m; m.version("torch")' 2>/dev/null && return
    echo "Installing PyTorch into .venv" >&2
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check 'torch==2.13.0' \
        --constraint <(locked_versions)
}

locked_versions() {
    grep -ho '^[a-z0-9._-]*==[^ ]*' "$root"/envs/*.lock
}

create_environment() {
    local python
    # Some systems keep an old python3, and have the newer ones under their own names.
    for python in python3.11 python3 python3.12 python3.13; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" -m venv "$venv" &>/dev/null && return
            # Debian leaves a new environment's pip to a package that only root can install.
            "$python" -m venv --clear --without-pip "$venv" &&
                "$python" -m pip --python "$venv/bin/python" install --quiet pip && return
            rm -rf "$venv"
            echo "Cannot create .venv; on Debian or Ubuntu, install python3-venv." \
                "Without root, put a Python that has pip first on PATH, such as conda's." >&2
            exit 1
        fi
    done
    echo "microforge needs Python 3.11 or later as python3." >&2
    exit 1
}

set_up_python() {
    [[ -x $venv/bin/python ]] || create_environment
    install_lock requirements
    # The library runs from the checkout, so an edit needs no new install.
    local site=("$venv"/lib/python3*/site-packages)
    echo "$root/src" >"${site[0]}/microforge.pth"
    cmp -s "$root/envs/microforge" "$venv/bin/microforge" || cp "$root/envs/microforge" "$venv/bin"
    export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
    python -m compileall -q "$root/src" || true
}

as_root() {
    if [[ $(id -u) == 0 ]]; then "$@"; else sudo -n "$@"; fi
}

# Only an administrator at a terminal is asked for a password, and one who declines only once.
can_use_apt() {
    command -v apt-get >/dev/null || return
    as_root env true 2>/dev/null && return
    local declined=$venv/.sudo-declined
    [[ -t 0 && -t 2 && ! -e $declined && " $(id -Gn) " =~ \ (sudo|wheel|admin)\  ]] || return
    command -v sudo >/dev/null || return
    echo "apt-get needs your password. To go on without it, press Ctrl-D." >&2
    sudo -v && return
    : >"$declined"
    return 1
}

# install_packages PACKAGE...: without them a case has stand-ins or is `unavailable`, so a failure
# is not fatal.
install_packages() {
    local offered=() lacking=() package
    if ! can_use_apt; then
        echo "Cannot use apt-get for these Debian packages; put their programs on PATH: $*" >&2
        return
    fi
    echo "Installing $*" >&2
    local install=(apt-get install -qq --yes --no-install-recommends)
    as_root apt-get update -qq || true
    # apt installs all or nothing, so leave out what this release does not have.
    for package; do
        if "${install[@]}" --simulate "$package" &>/dev/null; then
            offered+=("$package")
        else
            lacking+=("$package")
        fi
    done
    ((${#offered[@]} == 0)) ||
        as_root env DEBIAN_FRONTEND=noninteractive \
            "${install[@]}" "${offered[@]}" >/dev/null ||
        echo "Could not install these Debian packages; put their programs on PATH: ${offered[*]}" >&2
    ((${#lacking[@]} == 0)) ||
        echo "This system does not offer these Debian packages; put their programs on PATH:" \
            "${lacking[*]}" >&2
}

# Without Renode its cases are `unavailable`, so a failure is not fatal.
install_renode() {
    echo "Installing Renode (1 GB) into .venv/renode" >&2
    rm -rf "$venv/renode"
    if micromamba create --yes --quiet --prefix "$venv/renode" \
        --override-channels --channel conda-forge 'renode-cli=1.16' </dev/null >/dev/null; then
        ln -sf ../renode/bin/renode "$venv/bin/renode"
    else
        echo "Could not install Renode; install micromamba, or put renode on PATH." >&2
    fi
}

# set_up [snakemake arguments]: installs whatever is missing for them.
set_up() {
    set_up_python
    local needs kind package packages=()
    needs=$(python -P -m microforge.cli.needs "$@")
    while read -r kind package; do
        case $kind in
        apt) packages+=("$package") ;;
        renode) install_renode ;;
        npu | onnx | tensorflow) install_lock "$kind" ;;
        torch) install_torch ;;
        esac
    done <<<"$needs"
    # The run itself says what it lacks, and what takes its place.
    if ((${#packages[@]})) && can_use_apt; then
        install_packages "${packages[@]}"
    fi
}
