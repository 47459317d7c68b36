import { afterAll } from "vitest";
import { cleanUpFile } from "./cleanup.ts";
import { engineEnv } from "./environment.ts";

// Code under test that reads process.env must find the lab there, and nothing of the user's.
for (const name of Object.keys(process.env)) {
  if (!/^(VITEST|NODE_ENV$)/.test(name)) delete process.env[name];
}
Object.assign(process.env, engineEnv());

afterAll(cleanUpFile);
