/** The words of a search, in lower case. */
export function wordsOf(query = ""): string[] {
  return query.toLowerCase().split(/\s+/).filter(Boolean);
}

/** Whether each of `words` occurs in some string of a JSON value. Its keys do not count. */
export function hasWords(value: unknown, words: string[]): boolean {
  const text = stringsOf(value).join("\n").toLowerCase();
  return words.every((word) => text.includes(word));
}

function stringsOf(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsOf) : [];
}
