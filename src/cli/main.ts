#!/usr/bin/env node
import { setMaxListeners } from "node:events";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { type Command, CommanderError } from "commander";
import { codeOf, hintOf, isExpected, messageOf, messageWithHint, UserError } from "../base/errors.ts";
import type { Act, Context, Report } from "./command.ts";
import { color, indent, printable } from "./output/style.ts";
import { createProgram } from "./program.ts";

const act: Act =
  (load) =>
  async (...args) => {
    const command = args.at(-1) as Command;
    const options = command.optsWithGlobals();
    const context: Context = { cwd: directory(options.C), env: process.env, json: options.json === true, trapSignals };
    const handler = await load();
    print(await handler(context, command.args, options as Parameters<typeof handler>[2]), context.json);
  };

function directory(given = "."): string {
  if (!statSync(given, { throwIfNoEntry: false })?.isDirectory()) throw new UserError(`${given} is not a directory`);
  return resolve(given);
}

function trapSignals(): AbortSignal {
  const controller = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => controller.abort(name));
  return controller.signal;
}

function print(report: Report, json: boolean): void {
  const text = json ? JSON.stringify(report.json, null, 2) : report.text;
  if (text !== "") process.stdout.write(text.endsWith("\n") ? text : `${text}\n`);
  process.exitCode = report.exit ?? 0;
}

/** The one error boundary: it tells a user's mistake, or the system's refusal, from a bug. */
function fail(error: unknown): void {
  if (error instanceof CommanderError && error.exitCode === 0) return;
  const hint = hintOf(error);
  if (!(error instanceof CommanderError)) {
    const trace = error instanceof Error ? error.stack : "";
    const text = isExpected(error)
      ? messageWithHint(error)
      : `${messageOf(error)}\nThis is a bug in Holdfast.\n${trace}`;
    process.stderr.write(`${color.red("error")}  ${indent(printable(text), 7).trim()}\n`);
  }
  print({ json: { error: messageOf(error), hint }, text: "", exit: 1 }, asksForJson());
}

/** What follows `--` is the engine's. */
function asksForJson(): boolean {
  return process.argv.find((arg) => arg === "--json" || arg === "--") === "--json";
}

// A reader that goes away (`holdfast sync | head`) must not end a run.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (codeOf(error) !== "EPIPE") throw error;
  });
}

// Every run and request in flight listens to one signal, and there is no fixed number of them.
setMaxListeners(0);

void createProgram(act).parseAsync().catch(fail);
