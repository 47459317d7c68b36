import { open } from "node:fs/promises";
import { ifMissing } from "./errors.ts";

const BLOCK_BYTES = 256 * 1024;
const LONGEST_LINE_BYTES = 4 * 1024 * 1024;
const NEWLINE = 0x0a;

/** Whole lines of a file, and the offset at which the first begins. */
export interface Block {
  start: number;
  bytes: Buffer;
}

/**
 * Reads a file from the offset `end` back to its start, one block at a time. A file that is missing has none. A line of
 * more than 4 MiB, as a power cut's run of zeros may be, loses its end.
 */
export async function* blocksBackwards(file: string, end = Infinity): AsyncIterable<Block> {
  const handle = await open(file).catch(ifMissing);
  if (!handle) return;
  try {
    let unfinished = Buffer.alloc(0);
    for (let position = Math.min(end, (await handle.stat()).size); position > 0; ) {
      const length = Math.min(position, BLOCK_BYTES);
      position -= length;
      const { buffer } = await handle.read(Buffer.alloc(length), 0, length, position);
      const bytes = Buffer.concat([buffer, unfinished]);
      const whole = position === 0 ? 0 : bytes.indexOf(NEWLINE) + 1 || bytes.length;
      unfinished = bytes.subarray(0, Math.min(whole, LONGEST_LINE_BYTES));
      yield { start: position + whole, bytes: bytes.subarray(whole) };
    }
  } finally {
    await handle.close();
  }
}

/** A block's lines, the last first. */
export function* linesBackwards({ start, bytes }: Block): Iterable<{ start: number; text: string }> {
  for (let end = bytes.length; end > 0; ) {
    const from = bytes.subarray(0, end - 1).lastIndexOf(NEWLINE) + 1;
    yield { start: start + from, text: bytes.toString("utf8", from, end) };
    end = from;
  }
}
