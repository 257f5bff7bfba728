# The program names its own commands and flags. Where it offers none, the shell offers files.
function __hexforge_offers
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l partial (commandline --current-token --cut-at-cursor)
    hexforge __complete $words[2..] "$partial"
end
complete --command hexforge --no-files --condition '__hexforge_offers | string length --quiet' --arguments '(__hexforge_offers)'
