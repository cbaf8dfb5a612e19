# From lines of "COMMAND SUMMARY", the list of commands.
{
    command = $1
    sub(/^[^ ]+ +/, "")
    print bold("gpuward-" command) "(1)\n\t" plain($0) "\n"
}
