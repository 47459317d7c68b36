/** Where a root module's variables are set, in the order that the engine takes them. */
import { resolve } from "node:path";
import { automaticVarFiles } from "../../../fleet/inputs/file-names.ts";
import { fromData } from "../../../hcl/collection-functions.ts";
import { appendToFile, pageOfFile } from "../../../hcl/insert.ts";
import { type Data, printAssignment } from "../../../hcl/print.ts";
import type { Value } from "../../../hcl/value.ts";
import { attributeOf } from "../../../hcl/walk.ts";
import { type Draft, hclOf, placeIn, type Source } from "./draft.ts";
import { follow } from "./expressions.ts";
import type { Frame } from "./frame.ts";
import { documentOf, type MapOrigin, memberIn, namespace, type Origin, opaque, refuse } from "./origin.ts";
import { fileOrigin } from "./strings.ts";
import { inputsOf } from "./terragrunt.ts";

/** A stack's root module. Paths are absolute. */
export interface Root {
  /** The stack's directory, as messages name it. */
  name: string;
  /** The stack's directory, then that of its Terragrunt source. */
  directories: string[];
  isUnit: boolean;
  /** Those that are passed as `-var-file`, in order. */
  varFiles: string[];
  /** For a deployment, the last of those that no other stack reads. A value that it gets from a default goes there. */
  ownVarFile?: string | undefined;
  /** The variables that have a `TF_VAR_` in the engine's environment. */
  fromEnvironment: string[];
  /** By the calls that lead to a module, its files as installed. Without them, only the repository's are read. */
  installed?: ReadonlyMap<string, Source[]>;
  /** What each variable was in the plan. */
  values: Record<string, { value: unknown }>;
}

export function rootArguments(draft: Draft, root: Root): MapOrigin {
  const { directories, fromEnvironment, values } = root;
  const at = { file: root.name, line: 1 };
  const automatic = automaticVarFiles([...new Set(directories.flatMap((one) => draft.list(one)))].sort());
  const files = [
    ...automatic.map((name) => directories.map((directory) => draft.open(resolve(directory, name))).find(Boolean)),
    ...root.varFiles.map((path) => draft.open(path)),
  ].flatMap((source) => (source ? [assignmentsIn(source, draft)] : []));
  const inputs = root.isUnit ? inputsOf(draft, directories[0] ?? "") : undefined;
  const get = (name: string): Origin | undefined => {
    const planned = (): Value => fromData(values[name]?.value ?? null);
    const assigned = files.map((file) => memberIn(file, name)).findLast(Boolean);
    if (!assigned && fromEnvironment.includes(name)) return opaque(at, `the value comes from TF_VAR_${name}`, planned);
    const origin = assigned ?? inputs?.get(name);
    return origin?.kind === "opaque" ? opaque(origin.at, origin.reason, planned) : origin;
  };
  return {
    ...namespace(at, get),
    add(name, value) {
      const own = root.ownVarFile && draft.open(root.ownVarFile);
      if (own) assign(own, draft, name, value);
      else (inputs ?? refuse(at, `no var file sets ${name}`)).add(name, value);
    },
  };
}

function assign(source: Source, draft: Draft, name: string, value: Data): void {
  if (source.filename.endsWith(".json")) {
    const document = assignmentsIn(source, draft);
    if (document.kind !== "map") refuse(document.at, "the var file is no JSON object");
    document.add(name, value);
    return;
  }
  const page = pageOfFile(hclOf(source));
  draft.editHcl(source, [appendToFile(page, [printAssignment(name, value, page.unit)])]);
}

function assignmentsIn(source: Source, draft: Draft): Origin {
  if (source.filename.endsWith(".json")) return documentOf(fileOrigin(source, { draft }));
  const frame: Frame = { draft, source, bases: [], follow, name: () => undefined };
  return namespace(placeIn(source, 0), (name) => {
    const attribute = attributeOf(hclOf(source).body, name);
    return attribute && follow(attribute.value, frame);
  });
}
