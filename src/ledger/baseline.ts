/** A resource's values with every name and scalar replaced by a salted hash. Zero values are left out. */
export type Hashed = string | Hashed[] | { [name: string]: Hashed };

/**
 * What git last asked of each resource of a stack. A state cannot tell that: any refresh writes live values into it, and
 * a plan with no changes leaves it behind git. Resources go by a hash of their address.
 */
export interface Baseline {
  /** A hash of the lineage that salts the hashes. They say nothing of another state. */
  lineage?: string;
  applied: Record<string, Hashed>;
  /** What the applies since then set out to make of a resource, the latest last. `null`: for a time it would not exist. */
  attempted?: Record<string, (Hashed | null)[]>;
  /** By the hash of a text in those, the hashes of its lines or of the document that it is. */
  parts?: Record<string, Hashed>;
  /** Set for good once the parts of some text have not fitted. */
  lacksParts?: true | undefined;
  /** The addresses that git had at the last apply, or has asked for since. Absent until a whole plan has got through. */
  declared?: string[] | undefined;
  /** For each Helm release, what the state does not keep through a refresh. */
  releases?: Record<string, AppliedRelease>;
}

export interface AppliedRelease {
  /** The revision that the state had after the last apply that got through. */
  revision: number;
  /** A hash of the release's arguments in that state. With others, someone has applied since. */
  arguments: string;
  /** The same for the latest apply since then that set out to change the release. */
  attempted?: string;
}
