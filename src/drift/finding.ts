import { MASK, type Secrets } from "../base/secrets.ts";
import { shorten } from "../base/words.ts";
import type { ResourceChange } from "../engine/formats/plan.ts";
import { hasMark, markAt, sensitiveMarks } from "../engine/formats/sensitive.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Finding, LiveChange } from "../ledger/drift-records.ts";
import type { Difference } from "../provider/differences.ts";
import type { Field } from "../provider/fields.ts";
import type { Identity } from "../provider/identity.ts";
import { jsonWithoutSecrets } from "../provider/secret-names.ts";
import { isAbsent, type Step } from "../provider/values.ts";
import type { Subject } from "./diagnose/dry-run.ts";

const LONGEST_VALUE = 300;
const LONGEST_TEXT = 600;

/** A finding with unmasked values. It must go through `redactFinding` before it is shown or stored. */
export interface RawFinding extends Omit<Finding, "wanted" | "found" | "firstSeen"> {
  wanted?: unknown;
  found?: unknown;
  sensitive?: boolean;
  part?: RawPart;
  /** The same in the attributes and values of its resource, where the plan shows it. */
  difference?: Difference;
  /** How to put it back without the engine. With no `field`, `subject.live` is the object to create. */
  patchTarget?: { subject: Subject; field?: Field };
  /** For a conflict. */
  declared?: DeclaredField;
}

/** A field that a resource applies on the server. */
export interface DeclaredField {
  client: KubeClient;
  identity: Identity;
  steps: Step[];
  signal: AbortSignal | undefined;
}

/** A key, an element or a line of a field. */
export interface RawPart extends Pick<Difference, "wanted" | "found" | "secret"> {
  at: string;
}

/** Whether the engine marks anything at, above or below these steps as sensitive. */
export function isMarked(resource: ResourceChange, side: "before" | "after", steps: readonly Step[]): boolean {
  return hasMark(steps.reduce(markAt, sensitiveMarks(resource, side)));
}

/** Masks secrets and shortens long values, so that the finding can be shown and stored. */
export function redactFinding(
  raw: RawFinding,
  secrets: Secrets,
  firstSeen: string,
): Finding & Pick<LiveChange, "part"> {
  const { patchTarget: _patchTarget, declared: _declared, difference: _difference, ...storable } = raw;
  const { wanted, found, sensitive, part, ...finding } = storable;
  const [wantedText, foundText] = [wanted, found].map((value) =>
    isAbsent(value) ? undefined : jsonWithoutSecrets(value),
  );
  // If the wanted value is a secret, treat the live value as one too, although nothing marks it.
  const hidden =
    sensitive || isSecretData(raw) || (wantedText !== undefined && secrets.mask(wantedText) !== wantedText);
  const show = (text: string | undefined): string | undefined =>
    text && (hidden ? MASK : shorten(secrets.mask(text), LONGEST_VALUE));
  const evidence = shorten(secrets.mask(finding.evidence), LONGEST_TEXT);
  const shown = { ...finding, wanted: show(wantedText), found: show(foundText), evidence, firstSeen };
  if (!part) return shown;
  // On its own, a part has lost the name or the flag that shows it to be a secret.
  const hasSecret = [wantedText, foundText].some((text) => text && secrets.mask(text).includes(MASK));
  const own = { ...finding, wanted: part.wanted, found: part.found, sensitive: hidden || hasSecret || part.secret };
  const inPart = redactFinding(own, secrets, firstSeen);
  const at = shorten(secrets.mask(part.at), LONGEST_VALUE);
  return { ...shown, part: { at, wanted: inPart.wanted, found: inPart.found } };
}

function isSecretData({ object, field = "" }: RawFinding): boolean {
  return object?.kind === "Secret" && /^\.(data|stringData)\b/.test(field);
}
