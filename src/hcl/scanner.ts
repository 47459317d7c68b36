import * as char from "./characters.ts";

/** Brackets, blocks, conditionals and directives inside one another. It bounds every recursion over a tree. */
export const MAX_NESTING = 256;

const UNICODE_NAME = /[\p{ID_Start}_][\p{ID_Continue}-]*/uy;

/** Unwinds the parser. Callers of `parse` see a diagnostic. */
export class SyntaxFault extends Error {
  readonly offset: number;

  constructor(offset: number, message: string) {
    super(message);
    this.offset = offset;
  }
}

/** A place in a text. The parser reads characters through it, so that no token is ever allocated. */
export class Scanner {
  readonly text: string;
  at: number;
  /** Whether a line break is mere space, as it is inside `( )`, `[ ]` and `${ }`. */
  multiline = false;
  depth = 0;

  constructor(text: string, at = 0) {
    this.text = text;
    this.at = at;
  }

  /** Moves past space and comments, and gives the next character. A line's end is `NEWLINE`, however it is spelled. */
  peek(): number {
    const { text } = this;
    let at = this.at;
    let code = char.END;
    while (at < text.length) {
      code = text.charCodeAt(at);
      if (code > char.SLASH) break;
      if (code === char.SPACE || code === char.TAB) at++;
      else if (code === char.NEWLINE && this.multiline) at++;
      else if (code === char.RETURN && text.charCodeAt(at + 1) === char.NEWLINE) at++;
      else if (code === char.HASH || (code === char.SLASH && text.charCodeAt(at + 1) === char.SLASH)) {
        const end = text.indexOf("\n", at);
        at = end < 0 ? text.length : end;
      } else if (code === char.SLASH && text.charCodeAt(at + 1) === char.STAR) {
        const end = text.indexOf("*/", at + 2);
        if (end < 0) throw new SyntaxFault(at, "this comment is never closed with */");
        at = end + 2;
      } else break;
    }
    this.at = at;
    return at < text.length ? code : char.END;
  }

  /** Like `peek`, and past line breaks too. */
  peekPastLines(): number {
    const outer = this.multiline;
    this.multiline = true;
    const code = this.peek();
    this.multiline = outer;
    return code;
  }

  /** The character `distance` after the current one. */
  ahead(distance: number): number {
    return this.text.charCodeAt(this.at + distance);
  }

  take(code: number): boolean {
    if (this.peek() !== code) return false;
    this.at++;
    return true;
  }

  takeSymbol(symbol: string): boolean {
    if (this.peek() !== symbol.charCodeAt(0) || !this.text.startsWith(symbol, this.at)) return false;
    this.at += symbol.length;
    return true;
  }

  takeKeyword(keyword: string): boolean {
    if (this.peek() !== keyword.charCodeAt(0) || this.nameEnd() !== this.at + keyword.length) return false;
    return this.takeSymbol(keyword);
  }

  expect(code: number, expected: string): void {
    if (!this.take(code)) this.fail(expected);
  }

  /** Where the identifier at the current place ends; the current place if there is none. */
  nameEnd(): number {
    const { text } = this;
    let at = this.at;
    let code = text.charCodeAt(at);
    if (char.isLetter(code)) {
      do code = text.charCodeAt(++at);
      while (char.isLetter(code) || char.isDigit(code) || code === char.MINUS);
    }
    if (!(code > 127)) return at;
    UNICODE_NAME.lastIndex = this.at;
    return UNICODE_NAME.test(text) ? UNICODE_NAME.lastIndex : this.at;
  }

  name(expected: string): string {
    this.peek();
    const start = this.at;
    const end = this.nameEnd();
    if (end === start) this.fail(expected);
    this.at = end;
    return this.text.slice(start, end);
  }

  /** Goes one level deeper, and gives what `leave` needs. */
  enter(multiline: boolean): boolean {
    if (++this.depth > MAX_NESTING) throw new SyntaxFault(this.at, `nested more than ${MAX_NESTING} levels deep`);
    const outer = this.multiline;
    this.multiline = multiline;
    return outer;
  }

  leave(outer: boolean): void {
    this.depth--;
    this.multiline = outer;
  }

  fail(expected: string): never {
    throw new SyntaxFault(this.at, `expected ${expected}, found ${this.#describeNext()}`);
  }

  #describeNext(): string {
    const code = this.text.codePointAt(this.at);
    if (code === undefined) return "the end of the file";
    if (code === char.NEWLINE) return "the end of the line";
    if (code === char.QUOTE) return "a string";
    if (code === char.SPACE || code === char.TAB) return "a space";
    if (code === char.RETURN) return "a carriage return with no line feed (save the file with LF or CRLF line ends)";
    if (code === 0 || code === 0xfffd) return "bytes that are not UTF-8 text (is the file encrypted, or UTF-16?)";
    if (/^(<{7}|={7}|>{7})/.test(this.text.slice(this.at, this.at + 7))) return "a merge conflict marker";
    const name = this.text.slice(this.at, Math.min(this.nameEnd(), this.at + 40));
    if (name !== "") return `"${name}"`;
    const character = String.fromCodePoint(code);
    if ("'‘’“”".includes(character)) return `${character} (strings take straight double quotes)`;
    if (code > char.SPACE && code < 127) return `"${character}"`;
    return `the character U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
  }
}
