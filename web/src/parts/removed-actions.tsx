/** The three ways to settle a stack that is gone from git. */
import { type ReactNode, useState } from "react";
import type { Accepted } from "../../../src/server/api-types.ts";
import { act } from "../data/api.ts";
import { navigate, stackAddress } from "../data/route.tsx";
import { Action } from "./action.tsx";

export function Destroy({ path }: { path: string }): ReactNode {
  async function plan(): Promise<Accepted> {
    const accepted = await act("/api/destroy", { stack: path });
    navigate(stackAddress(path, { tab: "plan" }));
    return accepted;
  }
  const body = (
    <p>
      Nothing is deleted yet. This page will show the plan, with the name of each thing that would go, for you to
      approve.
    </p>
  );
  return (
    <Action run={plan} confirm={{ title: `Plan the destroy of ${path}?`, body, label: "Plan the destroy" }}>
      Destroy
    </Action>
  );
}

export function Forget({ path }: { path: string }): ReactNode {
  const body = (
    <p>
      Nothing is deleted: its resources and its state stay as they are, and so does its history. Holdfast drops its
      record, and can then no longer destroy or move it.
    </p>
  );
  return (
    <Action
      run={() => act("/api/forget", { stack: path })}
      confirm={{ title: `Forget ${path}?`, body, label: "Forget the stack" }}
    >
      Forget
    </Action>
  );
}

/** `heirs` are the possible new names, the likeliest first. */
export function Move({ path, heirs, label = "Move" }: { path: string; heirs: string[]; label?: string }): ReactNode {
  const [chosen, setChosen] = useState<string>();
  const [likeliest] = heirs;
  if (likeliest === undefined) return null;
  const to = chosen ?? likeliest;
  async function move(): Promise<Accepted> {
    const accepted = await act("/api/move", { stack: path, to });
    navigate(stackAddress(to));
    return accepted;
  }
  const body = (
    <>
      <label className="choice">
        Its new name
        <select value={to} onChange={({ target }) => setChosen(target.value)}>
          {[...new Set([...heirs, to])].map((heir) => (
            <option key={heir}>{heir}</option>
          ))}
        </select>
      </label>
      <p>
        That stack gets a copy of the state, with the record and the history. The move changes no resource, and the old
        copy stays. The stack is then synced as usual, and is held if its plan deletes or replaces anything.
      </p>
    </>
  );
  return (
    <Action run={move} confirm={{ title: `Was ${path} renamed?`, body, label: "Move the stack" }}>
      {label}
    </Action>
  );
}
