/** What decides the key of an encrypted state. No plan shows a new one. */
import type { HclFile } from "../hcl/ast.ts";
import { blocksOf } from "../hcl/walk.ts";

/** An argument that only signs in to a key service, and may well be new in every run. */
const LOGIN = /\b\w*(token|secret|secret_key|access_key|credentials)"?\s*[=:]\s*("(\\.|[^"\\])*"|[\w.-]+)/g;

/** `TF_ENCRYPTION`, the root module's `encryption` blocks, and the locals and `TF_VAR_` values that those use. It is secret. */
export function keyMaterial(files: HclFile[], env: NodeJS.ProcessEnv): string[] {
  const values = new Map(Object.entries(env).map(([name, value]) => [name.replace(/^TF_VAR_/, "var."), value]));
  const code = new Set(env.TF_ENCRYPTION ? [env.TF_ENCRYPTION] : []);
  const locals = new Map<string, string>();
  for (const { text, body } of files) {
    for (const { start, end } of blocksOf(body, "terraform").flatMap((block) => blocksOf(block.body, "encryption")))
      code.add(text.slice(start, end));
    for (const { name, value } of blocksOf(body, "locals").flatMap((block) => block.body.attributes))
      locals.set(`local.${name}`, text.slice(value.start, value.end));
  }
  const material: string[] = [];
  for (const written of code) {
    const text = written.replace(LOGIN, "");
    material.push(text);
    for (const name of text.match(/\b(var|local)\.[\w-]+/g) ?? []) {
      const local = locals.get(name);
      if (local === undefined) material.push(values.get(name) ?? "");
      else code.add(local);
    }
  }
  return material;
}
