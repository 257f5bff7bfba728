# shellcheck shell=bash
# The program names its own commands and flags. Where it offers none, the shell offers files.
_hexforge() {
  mapfile -t COMPREPLY < <(hexforge __complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2" | cut -f1)
}
complete -o default -F _hexforge hexforge
