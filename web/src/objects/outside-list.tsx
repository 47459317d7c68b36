import type { ReactNode } from "react";
import { count } from "../../../src/base/words.ts";
import type { SharedInput } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link, setQuery, useRoute } from "../data/route.tsx";
import { useSearch } from "../data/use-search.ts";
import { Empty, Loaded } from "../parts/notice.tsx";
import { SOURCES, Standing } from "../parts/outside-input.tsx";
import { Search } from "../parts/search.tsx";
import { StackLinks } from "../parts/stack-link.tsx";

export function OutsideList({ version }: { version: unknown }): ReactNode {
  const { q: query, name } = Object.fromEntries(useRoute().searchParams);
  const reading = useSearch("/api/outside-inputs", { query, name }, version);
  return (
    <>
      <div className="toolbar">
        <Search label="Search outside inputs" />
        <p className="facts">
          {reading.data && <output aria-label="Found">{count(reading.data.total, "outside input")}</output>}
          {name && (
            <button type="button" className="plain" onClick={() => setQuery({ name: undefined })}>
              Show all outside inputs
            </button>
          )}
        </p>
      </div>
      <Loaded from={reading}>
        {({ inputs, total }) => (
          <div className="panel" aria-busy={reading.stale}>
            {total === 0 && (
              <Empty
                title={
                  query || name ? "No outside input matches" : "No stack has read a secret, an object or a moving ref"
                }
              />
            )}
            <ul className="outside" aria-label="Outside inputs">
              {inputs.map((input) => (
                <Input
                  key={[input.name, input.kind, input.server].join()}
                  input={input}
                  hasNamesake={inputs.some((other) => other !== input && other.name === input.name)}
                  limit={name ? 100 : 6}
                />
              ))}
            </ul>
            {total > inputs.length && (
              <p className="panel-bottom quiet">Search to find the other {total - inputs.length}.</p>
            )}
          </div>
        )}
      </Loaded>
    </>
  );
}

function Input({ input, hasNamesake, limit }: { input: SharedInput; hasNamesake: boolean; limit: number }): ReactNode {
  const { name, kind, server, readers } = input;
  return (
    <li>
      <div>
        <Link className="stack-link" data-row to={address("/objects", { tab: "outside", name })}>
          <code>{name}</code>
        </Link>
        <p className="quiet">
          {SOURCES[kind]}
          {hasNamesake && server && ` on server ${server.slice(0, 6)}`}, read by{" "}
          {count(new Set(readers.flatMap(({ stacks }) => stacks)).size, "stack")}
        </p>
      </div>
      <div className="readers">
        {readers.map(({ stacks, ...standing }) => (
          <div key={JSON.stringify(standing)}>
            <Standing {...standing} />
            <StackLinks paths={stacks} limit={limit} />
          </div>
        ))}
      </div>
    </li>
  );
}
