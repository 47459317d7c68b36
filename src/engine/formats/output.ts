/** Reads what an engine command writes: the `-json` stream of messages, and plain lines between them. */
import { closeSync, existsSync, openSync, readSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { stripVTControlCharacters } from "node:util";
import { z } from "zod";
import { parseJson } from "../../base/json.ts";

/** The largest plan or state that Holdfast reads, as JSON. */
export const DOCUMENT_LIMIT = 256 << 20;
const CHARS_AT_EACH_END = 64 << 10;

const diagnosticSchema = z.object({
  severity: z.string(),
  summary: z.string(),
  detail: z.string().default(""),
  address: z.string().optional(),
  range: z.object({ filename: z.string(), start: z.object({ line: z.number() }) }).optional(),
  snippet: z.object({ code: z.string(), context: z.string().nullish() }).optional(),
});

const messageSchema = z.object({
  "@message": z.string(),
  "@level": z.string().optional(),
  "@timestamp": z.string().optional(),
  type: z.string().default("log"),
  diagnostic: diagnosticSchema.optional(),
  hook: z.object({ resource: z.object({ addr: z.string() }).optional() }).optional(),
  change: z.object({ action: z.string().optional(), reason: z.string().optional() }).optional(),
  outputs: z.record(z.string(), z.object({ action: z.string().optional() })).optional(),
});

export type Diagnostic = z.output<typeof diagnosticSchema>;

export interface Message {
  /** The engine's own type, such as `apply_start`, or `text` for a plain line. */
  type: string;
  text: string;
  at?: string | undefined;
  address?: string | undefined;
  diagnostic?: Diagnostic | undefined;
  /** What it announces of a plan: a `change`, or a `routine` step that changes nothing and is in every plan. */
  planned?: "change" | "routine" | undefined;
}

/** OpenTofu leaves its markup for colours in some messages of `init`, whatever `-no-color` says. */
const COLOUR_MARKUP = /\[reset\](\[(bold|red|green|yellow)\])*/g;

/** Whatever is not a whole message is text: a killed engine can leave half a line. */
export function parseMessage(line: string): Message {
  const message = line.startsWith('{"@') ? messageSchema.safeParse(parseJson(line)).data : undefined;
  if (message === undefined) return { type: "text", text: stripVTControlCharacters(line) };
  const { type, hook } = message;
  const said = stripVTControlCharacters(message["@message"]);
  const text = type === "log" || type === "output" ? said.replace(COLOUR_MARKUP, "") : said;
  // Some errors of `init` come as a message alone.
  const bare = message["@level"] === "error" ? { severity: "error", summary: text.trim(), detail: "" } : undefined;
  const diagnostic = message.diagnostic ? withoutColours(message.diagnostic) : bare;
  const at = message["@timestamp"];
  return { type, text, at, address: hook?.resource?.addr, diagnostic, planned: plannedIn(message) };
}

/** A provisioner's or a provider's error can quote the output of a program that colours it. */
function withoutColours({ summary, detail, ...rest }: Diagnostic): Diagnostic {
  return { ...rest, summary: stripVTControlCharacters(summary), detail: stripVTControlCharacters(detail) };
}

function plannedIn({ type, change, outputs = {} }: z.output<typeof messageSchema>): Message["planned"] {
  if (type === "planned_action_invocation") return "change";
  if (type !== "planned_change")
    return Object.values(outputs).some(({ action = "noop" }) => action !== "noop") ? "change" : undefined;
  // An ephemeral resource is opened, and the data source of a `check` block is read, by every apply.
  return change?.action === "open" || change?.reason?.startsWith("read_because_check_nested") ? "routine" : "change";
}

/**
 * Leaves out the middle of a huge message, as of a program whose whole output is its error. Masking it would take
 * minutes. Only whole lines stay, since a piece of a secret would not be recognised.
 */
export function abridged(message: Message): Message {
  const cut = (text: string): string => {
    if (text.length <= 2 * CHARS_AT_EACH_END) return text;
    const head = text.slice(0, text.lastIndexOf("\n", CHARS_AT_EACH_END) + 1);
    const end = text.slice(-CHARS_AT_EACH_END).replace(/^[^\n]*/, "");
    return `${head}(${text.length - head.length - end.length} characters left out)${end}`;
  };
  const { text, diagnostic } = message;
  const short = diagnostic && { ...diagnostic, summary: cut(diagnostic.summary), detail: cut(diagnostic.detail) };
  return { ...message, text: cut(text), ...(short && { diagnostic: short }) };
}

/** `locate` turns a file name as the engine gives it into one that the user can open. */
export function formatDiagnostic(diagnostic: Diagnostic, locate: (file: string) => string): string {
  const { range, summary, address, snippet, detail } = diagnostic;
  const place = range ? `${locate(range.filename)}:${range.start.line}: ` : "";
  const code = snippet ? `| ${snippet.code.split("\n")[0]?.trim()}` : "";
  return [`${place}${summary}${address ? ` (${address})` : ""}`, code, detail.trim()].filter(Boolean).join("\n");
}

/** Returns a function that hands over the whole lines that `file` has gained, and with `true` the rest too. */
export function tail(file: string, onLine: (line: string) => void): (last?: boolean) => void {
  const decoder = new StringDecoder();
  const buffer = Buffer.allocUnsafe(1 << 16);
  let offset = 0;
  let partial = "";
  return (last = false) => {
    if (!existsSync(file)) return;
    const descriptor = openSync(file, "r");
    try {
      const next = (): number => readSync(descriptor, buffer, 0, buffer.length, offset);
      for (let size = next(); size > 0; size = next()) {
        offset += size;
        const lines = decoder.write(buffer.subarray(0, size)).split("\n");
        lines[0] = partial + lines[0];
        partial = lines.pop() ?? "";
        for (const line of lines) onLine(line);
      }
    } finally {
      closeSync(descriptor);
    }
    if (last && partial !== "") onLine(partial);
  };
}

/** The JSON document in a command's output, without what Terragrunt's hooks print around it. */
export function documentIn(output: string): string {
  const start = output.search(/^\{/m);
  if (start < 0) return "";
  const indented = output[start + 1] === "\n";
  const end = indented ? output.indexOf("\n}", start) + 2 : output.indexOf("\n", start);
  return output.slice(start, end > start ? end : undefined);
}
