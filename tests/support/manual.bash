# The manual's pages and their examples; load it after common.  CONTRIBUTING.md says what a fence means.

commands() {
    gpuward --help | awk '/^  [a-z]/ { print $1 }'
}

pages() {
    (cd "$SOURCE" && echo ./*.md docs/*.md sim/README.md | xargs -n 1 | sed 's,^\./,,')
}

# split_examples PAGE FOLDER: write each block to FOLDER/LINE, and print its line and the fence's words.
split_examples() {
    mkdir -p "$2"
    awk -v folder="$2" '
        sub(/^ *```/, "") { if (file) { close(file); file = "" } else { file = folder "/" NR; print NR, $0 }; next }
        file { print >file }' "$SOURCE/$1"
}
