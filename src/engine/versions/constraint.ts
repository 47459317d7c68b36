/** Version constraints as the engines and Terragrunt read them. They are not npm's: here `~> 1.9` allows 1.10. */

interface Version {
  numbers: number[];
  prerelease: string;
}

const VERSION = /^v?(\d+(?:\.\d+)*)(?:-([\w.-]+))?(?:\+[\w.-]+)?$/;
const CLAUSE = /^(=|!=|>=|<=|>|<|~>)?\s*(.*)$/s;

export function isVersion(text: string): boolean {
  return VERSION.test(text);
}

export function isConstraint(text: string): boolean {
  return clausesOf(text).every(({ bound }) => isVersion(bound));
}

/** A prerelease counts as its release, unless the clause names a prerelease. */
export function satisfies(version: string, constraint: string): boolean {
  return clausesOf(constraint).every(({ operator, bound }) => {
    const [have, want] = [parseVersion(version), parseVersion(bound)];
    const order = compare(want.prerelease ? have : { ...have, prerelease: "" }, want);
    if (operator === "~>") return order >= 0 && want.numbers.slice(0, -1).every((n, i) => (have.numbers[i] ?? 0) === n);
    if (operator === "!=") return order !== 0;
    return operator.includes(order === 0 ? "=" : order > 0 ? ">" : "<");
  });
}

/** False for a version that is not known. */
export function atLeast(version: string | undefined, least: string): boolean {
  return version !== undefined && satisfies(version, `>= ${least}`);
}

export function compareVersions(a: string, b: string): number {
  return compare(parseVersion(a), parseVersion(b));
}

/** To a version manager, `1.9` is any 1.9.x. In HCL it would be 1.9.0 alone. */
export function withPrefixes(constraint: string): string {
  return /^v?\d+(\.\d+)?$/.test(constraint) ? `~> ${constraint}.0` : constraint;
}

/** The versions that a constraint names. */
export function boundsOf(constraint: string): string[] {
  return clausesOf(constraint).map(({ bound }) => bound.replace(/^v/, ""));
}

function clausesOf(constraint: string): { operator: string; bound: string }[] {
  return constraint.split(",").map((clause) => {
    const [, operator = "=", bound = ""] = CLAUSE.exec(clause.trim()) ?? [];
    return { operator, bound };
  });
}

function parseVersion(text: string): Version {
  const [, numbers = "0", prerelease = ""] = VERSION.exec(text) ?? [];
  return { numbers: numbers.split(".").map(Number), prerelease };
}

function compare(a: Version, b: Version): number {
  for (let index = 0; index < Math.max(a.numbers.length, b.numbers.length); index++) {
    const difference = (a.numbers[index] ?? 0) - (b.numbers[index] ?? 0);
    if (difference !== 0) return difference;
  }
  if (!a.prerelease || !b.prerelease) return b.prerelease.length - a.prerelease.length;
  return a.prerelease.localeCompare(b.prerelease, "en", { numeric: true });
}
