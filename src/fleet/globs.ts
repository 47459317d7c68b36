import { posix } from "node:path";
import picomatch from "picomatch";
import { type StackPlace, splitId, stackId } from "./stack-id.ts";

export type Matcher = (path: string) => boolean;

const compiled = new Map<string, Matcher>();

/** A glob as the engine's `fileset` reads it: `*`, `?`, `**`, classes and braces, all of which match a leading dot. */
export function globMatcher(glob: string): Matcher {
  let matcher = compiled.get(glob);
  if (matcher === undefined) {
    const plain = glob.replace(/(?<!\\)[()|"]/g, "\\$&").replaceAll("[!", "[^");
    const test = picomatch(plain, { dot: true, noextglob: true, nonegate: true });
    // Given a second argument, as by `filter`, picomatch answers with an object, which is always truthy.
    matcher = (path) => test(path);
    compiled.set(glob, matcher);
  }
  return matcher;
}

/** A path or glob from the settings in the form of a stack's id: `./stacks/app/` is `stacks/app`. */
export function normalPath(path: string): string {
  return posix.normalize(path).replace(/^\/|\/$/g, "") || ".";
}

export function escapeGlob(text: string): string {
  return text.replace(/[*?[\]{}\\]/g, "\\$&");
}

export function isGlob(text: string): boolean {
  return /[*?[{]/.test(text);
}

/** Whether any of the settings' globs matches a stack's id. */
export function matchesStack(globs: readonly string[], path: string): boolean {
  return matchesPlace(globs, splitId(path));
}

/** A glob that fits a directory fits all of its deployments. `*@NAME` fits those of that name, at any depth. */
export function matchesPlace(globs: readonly string[], place: StackPlace): boolean {
  const { directory, deployment } = place;
  if (matchesDirectory(globs, directory)) return true;
  if (deployment === undefined) return false;
  return globs.some((written) => {
    const wanted = splitId(written.replace(/\/$/, ""));
    if (wanted.deployment === undefined) return matchesDirectory([written], stackId(place));
    const anywhere = normalPath(wanted.directory) === "*";
    return (
      (anywhere || matchesDirectory([wanted.directory], directory)) && matchesDirectory([wanted.deployment], deployment)
    );
  });
}

export function matchesDirectory(globs: readonly string[], path: string): boolean {
  return globs.some((written) => {
    const glob = normalPath(written);
    return glob === path || glob === "**" || (isGlob(glob) && globMatcher(glob)(path));
  });
}

/** Moves the fixed start of a glob into the directory that it is relative to. */
export function splitGlob(directory: string, glob: string): { directory: string; glob: string } {
  const segments = posix.normalize(glob).split("/");
  const wild = segments.findIndex((segment) => isGlob(segment) || segment.includes("\\"));
  const fixed = segments.splice(0, wild < 0 ? segments.length - 1 : wild);
  return { directory: posix.join(directory, ...fixed, "."), glob: segments.join("/") };
}
