import type { ForgeAddress } from "../../src/forge/forge.ts";

/** A repository on a forge, as people other than Holdfast see it. `writer` can push to it, and `reader` cannot. */
export interface Host {
  /** With the token of the account `bot`. */
  address: ForgeAddress;
  /** Makes a branch with one new commit, and returns its name. */
  branch(): Promise<string>;
  /** Opens a pull request into `main`: `writer` from a branch, `reader` from a fork. */
  open(author: "writer" | "reader"): Promise<number>;
  close(number: number): Promise<void>;
  /** Comments as `reader`. */
  say(number: number, body: string): Promise<void>;
  comments(number: number): Promise<{ author: string; body: string }[]>;
  /** The latest of each name, with the state in Holdfast's words. */
  statuses(commit: string): Promise<{ name: string; state: string; description: string; url?: string }[]>;
}
