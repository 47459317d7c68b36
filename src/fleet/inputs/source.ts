/**
 * Collecting a stack's inputs reads the tree and the environment only through a `RecordingReader`, which records each
 * query (a "question"). The result is therefore valid for any tree that gives the same answers, which is all that the
 * cache has to check.
 */
import { basename } from "node:path";
import { sha256 } from "../../base/digest.ts";
import type { Tree } from "../../git/tree.ts";
import { isModuleFile, LOCK_FILE } from "../../hcl/module-files.ts";
import { committedText, readOutline } from "./content.ts";
import { isEngineWritten } from "./file-names.ts";
import { outlineKey, type Summary } from "./outline.ts";
import { membersOf, type Scope } from "./scope.ts";
import { secretHash } from "./secret-hash.ts";

export interface Members {
  hash: string;
  /** By absolute path. */
  files: ReadonlyMap<string, string>;
}

interface Summaries {
  summary(key: string): Summary | undefined;
  keepSummary(key: string, summary: Summary): void;
}

/** A tree and an environment, with what has been worked out from them so far. */
export class InputSource {
  readonly tree: Tree;
  readonly env: NodeJS.ProcessEnv;
  /** By the hash of their members. */
  readonly scopes = new Map<string, Members>();
  readonly #summaries: Summaries | undefined;
  readonly #answers = new Map<string, string>();
  readonly #children = new Map<string, string[]>();
  readonly #members = new Map<string, Members>();

  constructor(tree: Tree, env: NodeJS.ProcessEnv, summaries?: Summaries) {
    this.tree = tree;
    this.env = env;
    this.#summaries = summaries;
  }

  /** A directory's names, less those that come and go as engines run. */
  children(path: string): string[] {
    let names = this.#children.get(path);
    if (names === undefined) {
      names = this.tree.children(path).filter((name) => name !== LOCK_FILE && !isEngineWritten(name));
      this.#children.set(path, names);
    }
    return names;
  }

  /** `undefined` for a sealed file. */
  summary(path: string, name = basename(path)): Summary | undefined {
    const dialect = isModuleFile(name) ? "module" : "whole";
    const key = outlineKey(this.tree.id(path), name, dialect);
    const known = this.#summaries?.summary(key);
    const outline = known ? undefined : readOutline(this.tree, path, dialect, name);
    if (outline) {
      const { hash, backend, broken, sources, inert } = outline;
      this.#summaries?.keepSummary(key, { hash, backend, broken, sources, inert });
    }
    return known ?? outline;
  }

  members(scope: Scope): Members {
    const key = JSON.stringify(scope);
    let members = this.#members.get(key);
    if (members === undefined) {
      const files = membersOf(this.tree, scope, (path) => this.summary(path)?.hash ?? this.tree.id(path));
      const lines = [...files].map(([path, hash]) => `${path.slice(this.tree.top.length)}\0${hash}`);
      members = { files, hash: sha256(lines.sort().join("\0")) };
      this.#members.set(key, members);
      this.scopes.set(members.hash, members);
    }
    return members;
  }

  /** A hash of the answers to the questions that a `RecordingReader` recorded for a stack in `home`. */
  answers(questions: readonly string[], home: string): string {
    let all = "";
    for (const question of questions) {
      const [kind, subject] = [question.charAt(0), question.slice(1)];
      // Other stacks seldom ask about this one's files, so remembering those answers would only cost time.
      all += subject.startsWith(HOME) ? this.#answerAt(kind, home + subject.slice(1)) : this.#shared(question);
      all += "\0";
    }
    return sha256(all);
  }

  #shared(question: string): string {
    let answer = this.#answers.get(question);
    if (answer === undefined) {
      answer = this.#answer(question.charAt(0), question.slice(1));
      this.#answers.set(question, answer);
    }
    return answer;
  }

  #answer(kind: string, subject: string): string {
    const { tree, env } = this;
    if (kind === ASK.members) return this.members(JSON.parse(subject) as Scope).hash;
    if (kind === ASK.variable) return env[subject] === undefined ? "" : secretHash(subject, env[subject]);
    if (kind === ASK.variables) return variableNames(env).join();
    return this.#answerAt(kind, subject.startsWith(TOP) ? tree.top + subject.slice(1) : subject);
  }

  #answerAt(kind: string, path: string): string {
    const { tree } = this;
    if (kind === ASK.children) return this.children(path).join("/");
    const entry = tree.entry(path);
    if (entry === undefined) return "";
    if (kind === ASK.bytes) return entry.type === "file" ? sha256(tree.read(path)) : "";
    return `${entry.type} ${entry.status} ${kind === ASK.id && entry.type !== "directory" ? tree.id(path) : ""}`;
  }
}

/** Makes a function of a directory that is worked out once for each source. */
export function oncePerDirectory<Result extends object>(
  compute: (source: InputSource, directory: string) => Result,
): typeof compute {
  const memo = new WeakMap<InputSource, Map<string, Result>>();
  return (source, directory) => {
    const known = memo.get(source) ?? new Map<string, Result>();
    memo.set(source, known);
    const result = known.get(directory) ?? compute(source, directory);
    known.set(directory, result);
    return result;
  };
}

const ASK = { entry: "e", id: "i", bytes: "b", children: "c", members: "m", variable: "v", variables: "V" };
/** In a question, these stand for the start of a path: the stack's directory, and the top of the repository. */
const HOME = "=";
const TOP = ".";

/** Reads from an `InputSource`, and records each question. */
export class RecordingReader {
  readonly tree: Tree;
  readonly #source: InputSource;
  readonly #asked = new Set<string>();
  /** By path, the kinds of question about it. Most are asked many times, so they are spelled out only at the end. */
  readonly #paths = new Map<string, string>();

  constructor(source: InputSource) {
    const { tree } = source;
    this.#source = source;
    this.tree = {
      ...tree,
      entry: (path) => tree.entry(this.#note(ASK.entry, path)),
      children: (path) => source.children(this.#note(ASK.children, path)),
      id: (path) => tree.id(this.#note(ASK.id, path)),
      read: (path) => tree.read(this.#note(ASK.id, path)),
    };
  }

  /**
   * The recorded questions. One about an entry is dropped if the id of that path was asked for, whose answer includes
   * it.
   */
  questions(home: string): string[] {
    const { top } = this.tree;
    const questions = [...this.#asked];
    for (const [path, kinds] of this.#paths) {
      let subject = path;
      if (path.startsWith(home)) subject = HOME + path.slice(home.length);
      else if (path.startsWith(top)) subject = TOP + path.slice(top.length);
      for (const kind of kinds) {
        if (kind !== ASK.entry || !kinds.includes(ASK.id)) questions.push(kind + subject);
      }
    }
    return questions;
  }

  /**
   * As `committedText`. A sealed file's id does not tell whether it is unlocked here, so its bytes are recorded too.
   */
  text(path: string): string | undefined {
    const text = committedText(this.tree, path);
    if (text === undefined) this.#note(ASK.bytes, path);
    return text;
  }

  members(scope: Scope): Members {
    this.#asked.add(ASK.members + JSON.stringify(scope));
    return this.#source.members(scope);
  }

  variable(name: string): string | undefined {
    this.#asked.add(ASK.variable + name);
    return this.#source.env[name];
  }

  /** The names of the `TF_VAR_` variables that are set. */
  variables(): string[] {
    this.#asked.add(ASK.variables);
    return variableNames(this.#source.env);
  }

  #note(kind: string, path: string): string {
    const kinds = this.#paths.get(path) ?? "";
    if (!kinds.includes(kind)) this.#paths.set(path, kinds + kind);
    return path;
  }
}

function variableNames(env: NodeJS.ProcessEnv): string[] {
  return Object.keys(env)
    .filter((name) => name.startsWith("TF_VAR_") && env[name] !== undefined)
    .sort();
}
