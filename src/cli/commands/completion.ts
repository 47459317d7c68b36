import type { Handler } from "../command.ts";

/** Each hands the words to `holdfast complete`, so a saved script outlasts an upgrade. With no answer, it offers files. */
const SCRIPTS: Record<string, string> = {
  bash: `
_holdfast() {
  local words last candidate
  # The dot keeps an empty last word, and read takes the backslashes out.
  read -a words <<< "\${COMP_LINE:0:COMP_POINT}."
  last=\${words[\${#words[@]}-1]%.}
  words[\${#words[@]}-1]=$last
  [ -z "$last" ] || printf -v last %q "$last"
  COMPREPLY=()
  while IFS= read -r candidate; do
    printf -v candidate %q "$candidate"
    # Bash replaces only what follows the last @, = or colon.
    COMPREPLY+=("\${candidate:\${#last}-\${#2}}")
  done < <(holdfast complete -- "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _holdfast holdfast`,
  zsh: `
_holdfast() {
  local -a candidates
  candidates=(\${(f)"$(holdfast complete -- "\${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a candidates || _files
}
compdef _holdfast holdfast`,
  fish: `
function __holdfast_candidates
    set -l current (commandline --current-token --cut-at-cursor)
    set -l last (string unescape -- "$current")
    holdfast complete -- (commandline --current-process --cut-at-cursor --tokenize)[2..] "$last" 2>/dev/null | string match --regex .+
    or __fish_complete_path "$current"
end
complete --command holdfast --no-files --arguments '(__holdfast_candidates)'`,
};

export const completionCommand: Handler<object> = async (_context, [shell = ""]) => {
  const script = SCRIPTS[shell]?.trimStart() ?? "";
  return { json: { script }, text: script };
};
