/** `1 stack`, `3 stacks`. */
export function count(amount: number, singular: string, plural = `${singular}s`): string {
  return `${amount} ${amount === 1 ? singular : plural}`;
}

/** `a, b, c and 4 more`. */
export function some(items: readonly string[], limit = 3): string {
  const rest = items.length - limit;
  return rest > 0 ? `${items.slice(0, limit).join(", ")} and ${rest} more` : items.join(", ");
}

/** At most `limit` UTF-16 units, never cut inside a character. */
export function shorten(text: string, limit: number): string {
  return text.length <= limit ? text : `${text.slice(0, limit - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** A command for a person to paste into a shell. */
export function shellCommand(...words: string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`)).join(" ");
}

export function shortRevision(revision: string): string {
  return /^[0-9a-f]{40,}$/.test(revision) ? revision.slice(0, 8) : revision;
}

/** The items of `a, b`, as a flag or an annotation lists them. Line breaks separate too. */
export function splitList(text = ""): string[] {
  return text.split(/[,\n]/).flatMap((item) => item.trim() || []);
}

/** An ISO time to the minute: `2026-03-01 14:05 UTC`. */
export function utcMinute(time: string): string {
  return `${time.slice(0, 16).replace("T", " ")} UTC`;
}
