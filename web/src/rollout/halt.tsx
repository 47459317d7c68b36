import type { ReactNode } from "react";
import { count, some } from "../../../src/base/words.ts";
import type { RolloutView, StackRow } from "../../../src/server/api-types.ts";
import { State } from "../parts/state.tsx";
import { Members } from "./members.tsx";
import { Release } from "./release.tsx";

interface HaltProps {
  halt: RolloutView["halts"][number];
  broken: StackRow[];
  held: StackRow[];
}

export function Halt({ halt, broken, held }: HaltProps): ReactNode {
  const title = `The change to ${some(halt.inputs)}`;
  return (
    <article className="panel wave" aria-label={title}>
      <header data-state="held">
        <div>
          <h2>
            <State state="held" label="halted" /> {title}
          </h2>
          <p className="quiet">
            Push a fix or a revert, and the halt ends. If the failures are not its fault, approve it.
          </p>
        </div>
        <Release primary gates={[halt]} title="Let the halted change go on?" label="Let it go on">
          Approve
        </Release>
      </header>
      <h3 className="cause-heading">It has failed in {count(halt.broken.length, "stack")}</h3>
      <Members label="Stacks that it broke" rows={broken} />
      <h3 className="cause-heading">It is held in {count(halt.stacks.length, "stack")}</h3>
      <Members label="Stacks that it holds" rows={held} />
    </article>
  );
}
