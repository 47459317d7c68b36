import { type Lazy, lazy, unknown, type Value } from "../../hcl/value.ts";

/** An object such as `local`, whose members are worked out once, when first read. One that needs itself is unknown. */
export function memoized(root: string, compute: (name: string) => Value | undefined): Lazy {
  const values = new Map<string, Value>();
  return lazy((name) => {
    if (!values.has(name)) {
      values.set(name, unknown(`${root}.${name} refers to itself`));
      const value = compute(name);
      values.set(name, value === undefined ? unknown(`${root}.${name} is known only to the engine`) : value);
    }
    return values.get(name) ?? null;
  });
}
