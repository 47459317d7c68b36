/** Runs at most `limit` tasks at once, in the order in which they were asked for. */
export function slots(limit: number): <T>(task: () => Promise<T>) => Promise<T> {
  const waiting: (() => void)[] = [];
  let free = limit;
  return async (task) => {
    if (free > 0) free--;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = waiting.shift();
      if (next) next();
      else free++;
    }
  };
}

/**
 * Visits each node once those that it comes after are done. `nodes` are in dependency order. If a visit throws, what
 * is under way still finishes before the error is passed on.
 */
export async function inOrder<Node>(
  nodes: readonly Node[],
  after: (node: Node) => Node[],
  visit: (node: Node) => Promise<void>,
): Promise<void> {
  const done = new Map<Node, Promise<void>>();
  for (const node of nodes)
    done.set(
      node,
      Promise.all(after(node).map((other) => done.get(other))).then(() => visit(node)),
    );
  const failure = (await Promise.allSettled(done.values())).find((result) => result.status === "rejected");
  if (failure) throw failure.reason;
}
