import { open } from "node:fs/promises";
import type { Logger } from "pino";
import { ifMissing } from "../../base/errors.ts";
import { parseJson } from "../../base/json.ts";
import { blocksBackwards, linesBackwards } from "../../base/read-backwards.ts";
import { hasWords, wordsOf } from "../../base/search.ts";
import { turnsByKey } from "../../base/turns.ts";
import { scrubApproved } from "../../ledger/scrub.ts";
import type { AuditEntry, Reads } from "../api-types.ts";

export const AUDIT_FILE = "audit.jsonl";
const VERSION = 1;
const LONGEST_TEXT = 2000;

type Query = Reads["/api/audit"]["query"];

/** Who did what, one JSON object a line. The daemon only ever appends to it. */
export interface Audit {
  /** `at` is now, unless it is given. */
  record(entry: Omit<AuditEntry, "at"> & { at?: string }): Promise<void>;
  /** The last recorded first. It reads no further back than the page reaches. `next` is an offset in the file. */
  page(query: Query & { limit: number }): Promise<Reads["/api/audit"]["answer"]>;
  /** Calls `listener` after each new entry, until the function that it returns is called. */
  listen(listener: () => void): () => void;
}

export function openAudit(file: string, log: Logger): Audit {
  const inTurn = turnsByKey();
  const listeners = new Set<() => void>();
  return {
    async record({ at = new Date().toISOString(), target, detail, ...rest }) {
      const entry = { ...rest, target: target?.slice(0, LONGEST_TEXT), detail: detail?.slice(0, LONGEST_TEXT) };
      log.info({ audit: entry }, "audit");
      await inTurn("append", () => appendLine(file, JSON.stringify({ version: VERSION, at, ...entry })));
      for (const listener of listeners) listener();
    },
    async page({ limit, ...query }) {
      const entries: AuditEntry[] = [];
      let reached = 0;
      for await (const { entry, start } of search(file, query)) {
        if (entries.length === limit) return { entries, next: String(reached) };
        entries.push(entry);
        reached = start;
        if (query.approval !== undefined) break;
      }
      return { entries };
    },
    listen(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/**
 * Clears what can quote a value, and gives the number of entries that had any; `undefined` if there is no trail. Each line
 * is overwritten where it lies, at the same length, so a daemon can go on appending and paging meanwhile.
 */
export async function scrubAudit(file: string): Promise<number | undefined> {
  const handle = await open(file, "r+").catch(ifMissing);
  if (!handle) return undefined;
  let cleared = 0;
  try {
    for await (const block of blocksBackwards(file)) {
      for (const { start, text } of linesBackwards(block)) {
        const line = scrubbedLine(text);
        if (!line) continue;
        await handle.write(line, 0, line.length, start);
        cleared++;
      }
    }
    await handle.sync();
  } finally {
    await handle.close();
  }
  return cleared;
}

/** `undefined` for a line with nothing to clear. */
function scrubbedLine(text: string): Buffer | undefined {
  const entry = entryOf(text);
  if (!entry) return undefined;
  const { approved, outcome, action, detail } = entry;
  // An action's error may be an engine's. That of a sign-in says only why it was refused.
  const withError = outcome === "refused" && action !== "sign-in";
  const scrubbed = { ...entry, detail: withError ? undefined : detail, approved: approved && scrubApproved(approved) };
  const asLine = (one: AuditEntry): string => JSON.stringify({ version: VERSION, ...one });
  const room = Buffer.byteLength(text.replace(/\r?\n$/, ""));
  // The note that a reason was cleared may be longer than the reason.
  if (scrubbed.approved && Buffer.byteLength(asLine(scrubbed)) > room) {
    for (const [index, objection] of scrubbed.approved.objections.entries())
      if (objection.reason !== approved?.objections[index]?.reason) objection.reason = "";
  }
  if (asLine(scrubbed) === asLine(entry)) return undefined;
  const line = Buffer.alloc(room, " ");
  line.write(asLine(scrubbed));
  return line;
}

/** A power cut may have left the last line unfinished, and the new one must not become a part of it. */
async function appendLine(file: string, line: string): Promise<void> {
  const handle = await open(file, "a+", 0o600);
  try {
    const { size } = await handle.stat();
    const { buffer: last } = await handle.read(Buffer.from("\n"), 0, 1, Math.max(size - 1, 0));
    await handle.appendFile(`${String(last) === "\n" ? "" : "\n"}${line}\n`);
  } finally {
    await handle.close();
  }
}

async function* search(
  file: string,
  { before, query, approval }: Query,
): AsyncIterable<{ entry: AuditEntry; start: number }> {
  const words = wordsOf(query);
  // Looking for the words as JSON spells them is much cheaper than parsing, and rules out nearly every line.
  const spelled = [...words, ...wordsOf(approval)].map((word) => JSON.stringify(word).slice(1, -1));
  const mayMatch = (text: string): boolean => {
    const lower = text.toLowerCase();
    return spelled.every((word) => lower.includes(word));
  };
  for await (const block of blocksBackwards(file, Number(before ?? Infinity))) {
    if (!mayMatch(block.bytes.toString())) continue;
    for (const { start, text } of linesBackwards(block)) {
      const entry = mayMatch(text) ? entryOf(text) : undefined;
      if (entry && hasWords(entry, words) && (!approval || entry.approved?.key === approval)) yield { entry, start };
    }
  }
}

/** `undefined` for a line that is damaged. Trimming also drops a byte order mark. */
function entryOf(line: string): AuditEntry | undefined {
  const { version, ...entry } = (parseJson(line.trim()) ?? {}) as AuditEntry & { version?: number };
  return version === VERSION ? entry : undefined;
}
