import { distance } from "fastest-levenshtein";

/** The candidates that `word` could be a slip for, nearest first. */
export function nearest(word: string, candidates: Iterable<string>, limit = 3): string[] {
  const tolerance = Math.max(2, Math.floor(word.length / 3));
  return [...candidates]
    .map((candidate) => ({
      candidate,
      cost: candidate.endsWith(`/${word}`) ? 0 : distance(word.toLowerCase(), candidate.toLowerCase()),
    }))
    .filter(({ cost }) => cost <= tolerance)
    .sort((a, b) => a.cost - b.cost)
    .slice(0, limit)
    .map(({ candidate }) => candidate);
}

export function didYouMean(word: string, candidates: Iterable<string>): string | undefined {
  const [best] = nearest(word, candidates, 1);
  return best === undefined ? undefined : `did you mean ${best}?`;
}
