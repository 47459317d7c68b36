import { z } from "zod";
import { isObject, parseJson } from "../../base/json.ts";

const instanceSchema = z.object({
  index_key: z.union([z.string(), z.number()]).optional(),
  deposed: z.string().optional(),
  dependencies: z.array(z.string()).optional(),
  attributes: z.record(z.string(), z.unknown()).optional(),
  /** Each is the path of one attribute, step by step. */
  sensitive_attributes: z
    .array(z.array(z.object({ value: z.unknown() })))
    .optional()
    .catch(undefined),
});

const stateSchema = z.object({
  lineage: z.string().optional(),
  serial: z.number().optional(),
  outputs: z.record(z.string(), z.object({ value: z.unknown(), sensitive: z.boolean().optional() })).default({}),
  resources: z
    .array(
      z.object({
        module: z.string().optional(),
        mode: z.string(),
        type: z.string(),
        name: z.string(),
        provider: z.string().optional(),
        instances: z.array(instanceSchema).default([]),
      }),
    )
    .default([]),
});

/** The parts of `state pull` that Holdfast reads. Values are not masked. */
export type State = z.output<typeof stateSchema>;

interface Instance {
  address: string;
  mode: "managed" | "data";
  type: string;
  values: Record<string, unknown>;
}

/** A stack that has no state yet prints nothing. */
export function parseState(text: string): State {
  return stateSchema.parse(text.trim() === "" ? {} : JSON.parse(text));
}

const fileSchema = stateSchema.extend({ version: z.literal(4) });

/** `undefined` for an encrypted state, which has no `version`, and for one in a format that only its engine knows. */
export function stateInFile(text: string): State | undefined {
  return fileSchema.safeParse(parseJson(text)).data;
}

export function managedCount(state: State): number {
  return state.resources.reduce((sum, { mode, instances }) => sum + (mode === "managed" ? instances.length : 0), 0);
}

/** State wraps the value of a dynamic attribute with its type, and a plan does not. */
export function withoutTypes(attributes: Record<string, unknown> = {}): Record<string, unknown> {
  const isWrapped = (value: unknown): value is { value: unknown } =>
    isObject(value) && Object.keys(value).sort().join() === "type,value";
  return Object.fromEntries(
    Object.entries(attributes).map(([name, value]) => [name, isWrapped(value) ? value.value : value]),
  );
}

/** Each resource's and data source's values, as a plan has them. */
export function instancesInState({ resources }: State): Instance[] {
  return resources.flatMap(({ module, mode, type, name, instances }) =>
    instances.flatMap(({ index_key, deposed, attributes }) => {
      if ((mode !== "managed" && mode !== "data") || deposed) return [];
      const address = addressOf({ module, type: mode === "data" ? `data.${type}` : type, name }, index_key);
      return [{ address, mode, type, values: withoutTypes(attributes) }];
    }),
  );
}

export function valuesInState(state: State): Instance[] {
  return instancesInState(state).filter(({ mode }) => mode === "managed");
}

export function addressOf(
  { module, type, name }: { module?: string | undefined; type: string; name: string },
  key: string | number | undefined,
): string {
  return `${module ? `${module}.` : ""}${type}.${name}${key === undefined ? "" : `[${JSON.stringify(key)}]`}`;
}
