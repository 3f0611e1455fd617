// Each script only asks `belay __complete`, so one that was saved to a file keeps up with new commands.
// The answer is a candidate a line, with a tab before its description, and then `:0` if files will do, or `:4`.

const bash = `_belay() {
  local typed=\${COMP_LINE:0:COMP_POINT} line
  local -a words
  read -ra words <<<"$typed"
  [[ $typed == *[[:space:]] ]] && words+=('')
  COMPREPLY=()
  while IFS= read -r line; do
    case $line in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("\${line%%$'\\t'*}") ;;
    esac
  done < <(belay __complete "\${words[@]:1}" 2>/dev/null)
}
complete -F _belay belay`;

const zsh = `#compdef belay
_belay() {
  local -a lines
  lines=("\${(@f)$(belay __complete "\${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
  [[ $PREFIX == --*=* ]] && compset -P 1 '*='
  if [[ $lines[-1] == :0 ]]; then
    _files
  else
    lines=("\${(@)lines[1,-2]/$'\\t'/:}")
    _describe belay lines
  fi
}
if [[ $funcstack[1] == _belay ]]; then _belay "$@"; else compdef _belay belay; fi`;

const fish = `function __belay_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l typed (commandline -ct)
    set -l flag (string match -r -- '^--[^=]+=' "$typed")
    for line in (belay __complete $words "$typed" 2>/dev/null)
        switch $line
            case :0
                __fish_complete_path "$typed"
            case ':*'
            case '*'
                printf '%s%s\\n' "$flag" $line
        end
    end
end
complete -c belay -f -a '(__belay_complete)'`;

export const SCRIPTS = { bash, zsh, fish };
