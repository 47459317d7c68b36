/** Runs the tasks of one key one after the other, in the order in which they were given. A failure stops no later one. */
export function turnsByKey(): <Result>(key: string, task: () => Promise<Result>) => Promise<Result> {
  const last = new Map<string, Promise<void>>();
  return (key, task) => {
    const result = (last.get(key) ?? Promise.resolve()).then(task);
    const over = (): void => {
      if (last.get(key) === turn) last.delete(key);
    };
    const turn = result.then(over, over);
    last.set(key, turn);
    return result;
  };
}
