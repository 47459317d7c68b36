import { ForgeError } from "./api.ts";

/** Room for the marker, whose name is at most 100 characters. */
export const MARKER_BYTES = 128;

export interface Comment {
  id: number;
  author: string;
  body: string;
}

/** The comments of one pull request. */
export interface Thread {
  list(): Promise<Comment[]>;
  /** The login of the token's account. */
  self(): Promise<string>;
  create(body: string): Promise<void>;
  edit(id: number, body: string): Promise<void>;
}

/** The marker alone proves nothing, as anyone can paste it: the author must be the token's account too. */
export async function keepComment(thread: Thread, name: string, markdown: string, limit: number): Promise<void> {
  const size = Buffer.byteLength(markdown);
  if (size > limit) throw new ForgeError(`the comment has ${size} bytes, and the forge takes ${limit}`);
  const marker = `<!-- holdfast:v1 ${name} -->`;
  const body = `${marker}\n${markdown.trim()}`;
  const marked = (await thread.list()).filter((comment) => comment.body.startsWith(marker));
  const self = marked.length > 0 ? await thread.self() : undefined;
  const own = marked.find(({ author }) => author === self);
  if (own === undefined) await thread.create(body);
  else if (own.body !== body) await thread.edit(own.id, body);
}
