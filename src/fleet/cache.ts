/** Keeps what was worked out from a fleet's files between commands. Every entry is checked against the tree before use. */
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import manifest from "../../package.json" with { type: "json" };
import { sha256 } from "../base/digest.ts";
import { codeOf, messageOf } from "../base/errors.ts";
import type { Tree } from "../git/tree.ts";
import type { Examined } from "./examine.ts";
import type { Summary } from "./inputs/outline.ts";

/** A stack as it was examined once, with all that the result depended on. */
export interface Trace {
  /** A hash of its settings. */
  declared: string;
  questions: string[];
  answers: string;
  examined: Examined;
}

interface Stored {
  summaries: [string, Summary][];
  traces: [string, Trace[]][];
}

/** The bundler names this file by its content, so a build that reads HCL differently does not trust an older cache. */
const VERSION = `1 ${manifest.version} ${basename(import.meta.url)}`;
/** Enough for the work tree and both sides of a comparison. */
const TRACES_PER_STACK = 3;
const SPARE_ENTRIES = 1000;
/** Working out this share of the entries again costs less than writing all of them. */
const UNSAVED_SHARE = 0.005;

let latest: FleetCache | undefined;

export class FleetCache {
  readonly #file: string | undefined;
  readonly #summaries: Map<string, Summary>;
  readonly #traces: Map<string, Trace[]>;
  #used = new Set<string>();
  #warnings: string[] = [];
  /** How many entries the file lacks. */
  #unsaved = { summaries: 0, traces: 0 };

  /** Commands load a fleet more than once, so the cache last opened stays in memory. */
  static of(tree: Tree): FleetCache {
    if (tree.cacheDirectory === undefined) return new FleetCache(undefined);
    const file = join(tree.cacheDirectory, `fleet-${sha256(`${tree.top}\0${tree.root}`).slice(0, 16)}`);
    if (latest === undefined || latest.#file !== file) latest = new FleetCache(file);
    return latest;
  }

  private constructor(file: string | undefined) {
    this.#file = file;
    const stored = file === undefined ? undefined : this.#read(file);
    this.#summaries = new Map(stored?.summaries);
    this.#traces = new Map(stored?.traces);
  }

  summary(key: string): Summary | undefined {
    this.#used.add(key);
    return this.#summaries.get(key);
  }

  keepSummary(key: string, summary: Summary): void {
    this.#summaries.set(key, summary);
    this.#unsaved.summaries++;
  }

  traces(path: string): readonly Trace[] {
    this.#used.add(path);
    return this.#traces.get(path) ?? [];
  }

  keepTrace(path: string, trace: Trace): void {
    this.#traces.set(path, [trace, ...this.traces(path)].slice(0, TRACES_PER_STACK));
    this.#unsaved.traces++;
  }

  /** Writes what is new, and gives what went wrong since the last call. A cache that fails only costs time. */
  save(): string[] {
    const { summaries, traces } = this.#unsaved;
    const isWorthIt = summaries > this.#summaries.size * UNSAVED_SHARE || traces > this.#traces.size * UNSAVED_SHARE;
    if (isWorthIt && this.#file !== undefined) {
      const stored: Stored = { summaries: this.#prune(this.#summaries), traces: this.#prune(this.#traces) };
      this.#write(this.#file, Buffer.from(JSON.stringify(stored)));
      this.#unsaved = { summaries: 0, traces: 0 };
    }
    this.#used = new Set();
    return this.#warnings.splice(0);
  }

  #prune<Value>(entries: Map<string, Value>): [string, Value][] {
    const unused = [...entries.keys()].filter((key) => !this.#used.has(key));
    const spare = Math.max(SPARE_ENTRIES, entries.size - unused.length);
    for (const key of unused.slice(0, -spare)) entries.delete(key);
    return [...entries];
  }

  #read(file: string): Stored | undefined {
    try {
      const content = readFileSync(file);
      const start = content.indexOf("\n", content.indexOf("\n") + 1) + 1;
      const [version, checksum] = content.toString("utf8", 0, start).split("\n");
      if (checksum !== sha256(content.subarray(start))) throw new Error("its checksum is wrong");
      return version === VERSION ? (JSON.parse(content.toString("utf8", start)) as Stored) : undefined;
    } catch (error) {
      if (codeOf(error) !== "ENOENT") {
        this.#warnings.push(`the cache ${file} was damaged (${messageOf(error)}), so the fleet was read afresh`);
      }
      return undefined;
    }
  }

  #write(file: string, body: Buffer): void {
    const draft = `${file}.${process.pid}`;
    try {
      mkdirSync(dirname(file), { recursive: true });
      try {
        writeFileSync(draft, Buffer.concat([Buffer.from(`${VERSION}\n${sha256(body)}\n`), body]), { mode: 0o600 });
        renameSync(draft, file);
      } finally {
        rmSync(draft, { force: true });
      }
    } catch (error) {
      this.#warnings.push(`the cache could not be saved, so the next command will be slower: ${messageOf(error)}`);
    }
  }
}
