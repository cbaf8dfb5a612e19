# Text that scdoc is to take as it is.  The other files here all use it.
function plain(text,    out) {
    out = ""
    while (match(text, /[\\*_]/)) {
        out = out substr(text, 1, RSTART - 1) "\\" substr(text, RSTART, 1)
        text = substr(text, RSTART + 1)
    }
    out = out text
    return out ~ /^[-.#;|:`[]/ ? "\\" out : out
}

function bold(text) {
    return "*" plain(text) "*"
}

function italic(text) {
    return "_" plain(text) "_"
}
