# Putting other people's packages in a folder, with nothing installed in the system.  Source it
# after needs.bash.  Each function does nothing if it has filled that folder the same way before.

is_unpacked() {
    [[ -e $1/fetched && $(<"$1/fetched") == "${*:2}" ]]
}

# unpack_conda FOLDER ARGUMENT...
unpack_conda() {
    local conda
    ! is_unpacked "$@" || return 0
    conda=$(find_conda) || { say "$1 needs conda, mamba or micromamba" && return 1; }
    say "installing ${1##*/} from conda-forge into $1"
    rm -rf "$1"
    "$conda" create -q -y -p "$(realpath -m "$1")" --override-channels -c conda-forge "${@:2}" >/dev/null
    echo "${*:2}" >"$1/fetched"
}

# unpack_debian FOLDER ARCHITECTURE PACKAGE...: of this machine's release, without their
# dependencies.  apt keeps lists of our own, so dpkg never hears of the architecture.
unpack_debian() {
    local apt file options
    ! is_unpacked "$@" || return 0
    say "unpacking Debian's ${*:3} for $2 into $1"
    rm -rf "$1"
    apt=$(realpath -m "$1/apt")
    mkdir -p "$apt/lists/partial"
    touch "$apt/status"
    # shellcheck disable=SC2016
    apt-get indextargets --no-release-info --format 'deb $(REPO_URI) $(RELEASE) main' |
        grep -E '/debian/ [a-z]+ main' | sort -u >"$apt/sources.list"
    options=(-qq -o "Dir::Etc::sourcelist=$apt/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::Cache=$apt"
        -o "Dir::State::lists=$apt/lists" -o "Dir::State::status=$apt/status" -o Acquire::Languages=none
        -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "APT::Sandbox::User=$(id -un)")
    (cd "$apt" && apt-get "${options[@]}" update && apt-get "${options[@]}" download "${@:3}")
    for file in "$apt"/*.deb; do
        dpkg-deb -x "$file" "$1"
    done
    rm -rf "$apt"
    find "$1" -lname '/*' | while read -r file; do
        ln -sfr "$1$(readlink "$file")" "$file"
    done
    echo "${*:2}" >"$1/fetched"
}
