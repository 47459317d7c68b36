import { abridged, type Diagnostic, type Message, parseMessage, tail } from "../formats/output.ts";
import { valueLineFilter } from "../formats/value-lines.ts";
import { type Ending, type EngineProcess, follow, type Watch } from "./process.ts";

const STDERR_LINES = 200;

/** How one engine command went. */
export interface CommandResult extends Ending {
  errors: Diagnostic[];
  /** The last lines of it. */
  stderr: string;
}

/** Follows a command and reads its output as it comes. Where stdout is a `document`, it is left unread: it holds secrets. */
export async function followCommand(
  running: EngineProcess,
  watch: Omit<Watch, "onTick"> & { document: boolean; onMessage(message: Message): void },
): Promise<CommandResult> {
  const errors: Diagnostic[] = [];
  const stderr: string[] = [];
  const withoutValueLines = valueLineFilter();
  const read = (line: string, kept?: string[]): void => {
    const message = abridged(withoutValueLines(parseMessage(line)));
    if (message.text.trim() === "") return;
    if (message.diagnostic?.severity === "error") errors.push(message.diagnostic);
    if (kept && kept.push(message.text) > STDERR_LINES) kept.shift();
    watch.onMessage(message);
  };
  const tails = [tail(`${running.files}.err`, (line) => read(line, stderr))];
  if (!watch.document) tails.unshift(tail(`${running.files}.out`, read));
  const drain = (last: boolean): void => {
    for (const more of tails) more(last);
  };
  const ending = await follow(running, { ...watch, onTick: () => drain(false) });
  drain(true);
  return { ...ending, errors, stderr: stderr.join("\n") };
}
