import type { Document } from "yaml";

/**
 * `undefined` if the document is not valid. A bad alias, such as an unquoted `*.example.com`, is not among its `errors`:
 * the library throws on it only here, and quotes the text, which may be a secret.
 */
export function dataOf(document: Document, maxAliasCount = 100): unknown {
  try {
    return document.errors.length === 0 ? document.toJS({ maxAliasCount }) : undefined;
  } catch {
    return undefined;
  }
}
