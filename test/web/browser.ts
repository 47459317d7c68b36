import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { afterFile, session } from "../support/index.ts";

export interface Visitor {
  page: Page;
  /** Uncaught errors, script dialogs, breaches of the content security policy, and requests to other hosts. */
  mishaps: string[];
}

let browser: Promise<Browser> | undefined;

async function launch(): Promise<Browser> {
  const launched = await chromium.launch({ executablePath: session.chromium, args: ["--disable-gpu"] });
  afterFile(() => launched.close());
  return launched;
}

/** A page with no cookies, in a Chromium that the test file shares. */
export async function openBrowser(options: BrowserContextOptions = {}): Promise<Visitor> {
  browser ??= launch();
  const page = await (await (await browser).newContext({ reducedMotion: "reduce", ...options })).newPage();
  const mishaps: string[] = [];
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => mishaps.push(String(error)));
  page.on("dialog", (dialog) => {
    mishaps.push(`a script opened a dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) mishaps.push(message.text());
  });
  page.on("request", (request) => {
    if (new URL(request.url()).hostname !== "127.0.0.1") mishaps.push(`a request to ${request.url()}`);
  });
  return { page, mishaps };
}
