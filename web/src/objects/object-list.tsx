import type { ReactNode } from "react";
import { count, some } from "../../../src/base/words.ts";
import type { ObjectRow } from "../../../src/reconcile/objects.ts";
import type { ObjectPage } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link, setQuery, useRoute } from "../data/route.tsx";
import { useSearch } from "../data/use-search.ts";
import { Identifier } from "../parts/identifier.tsx";
import { Banner, Empty, Loaded } from "../parts/notice.tsx";
import { Search } from "../parts/search.tsx";
import { StackLink, StackLinks } from "../parts/stack-link.tsx";
import { Time } from "../parts/time.tsx";

const PAGE = 100;

export function ObjectList({ unmanaged, version }: { unmanaged: boolean; version: unknown }): ReactNode {
  const given = Object.fromEntries(useRoute().searchParams);
  const [query, stack] = [given.q, unmanaged ? undefined : given.stack];
  const page = Math.max(1, Number.parseInt(given.page ?? "", 10) || 1);
  const offset = (page - 1) * PAGE;
  const reading = useSearch("/api/objects", { query, unmanaged, stack, offset, limit: PAGE }, version);
  const { total, listedAt } = reading.data ?? {};
  const nothing = unmanaged ? "No unmanaged object was found" : "No object is on record";
  return (
    <>
      <div className="toolbar">
        <Search label="Search objects" />
        <p className="facts">
          {total !== undefined && <output aria-label="Found">{count(total, "object")}</output>}
          {listedAt && (
            <span>
              listed <Time at={listedAt} />
            </span>
          )}
          {stack && (
            <>
              <span>
                only those of <StackLink path={stack} />
              </span>
              <button type="button" className="plain" onClick={() => setQuery({ stack: undefined, page: undefined })}>
                Show all stacks
              </button>
            </>
          )}
        </p>
      </div>
      <Loaded from={reading}>
        {(found) => (
          <>
            <Gaps {...found} unmanaged={unmanaged} />
            <div className="panel" aria-busy={reading.stale}>
              {found.objects.length > 0 ? (
                <Table objects={found.objects} unmanaged={unmanaged} />
              ) : (
                <Empty title={total ? "There is no such page" : query ? "No object matches" : nothing}>
                  {query && (
                    <p>
                      Each word must be part of a kind, namespace, name, stack, address or id. * stands for anything.
                    </p>
                  )}
                </Empty>
              )}
              <Pages page={page} last={Math.ceil((total ?? 0) / PAGE)} />
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}

function Gaps({ noInventory, notListed = [], unmanaged }: ObjectPage & { unmanaged: boolean }): ReactNode {
  const [first] = notListed;
  return (
    <>
      {noInventory.length > 0 && (
        <Banner
          tone="pending"
          title={`The objects of ${count(noInventory.length, "stack")} are not known yet, and ${unmanaged ? "show as unmanaged" : "are missing"}`}
        >
          <StackLinks paths={noInventory} limit={5} />
        </Banner>
      )}
      {first && (
        <Banner tone="held" title={`${count(notListed.length, "kind")} could not be listed`}>
          <p>
            {some(
              notListed.map(({ kind }) => kind),
              20,
            )}
          </p>
          <p className="quiet">
            For {first.kind}: {first.reason}
          </p>
        </Banner>
      )}
    </>
  );
}

function Table({ objects, unmanaged }: { objects: ObjectRow[]; unmanaged: boolean }): ReactNode {
  const clusters = new Set(objects.flatMap(({ cluster }) => cluster ?? [])).size;
  return (
    <table className="objects wrapping" aria-label="Objects">
      <thead>
        <tr>
          <th>Kind</th>
          <th>Name</th>
          <th>{unmanaged ? "API version" : "Stack"}</th>
          {!unmanaged && <th>Resource and its history</th>}
        </tr>
      </thead>
      <tbody>
        {objects.map(({ cluster, kind, namespace, name, stack, address: resource, apiVersion, patch }, index) => (
          <tr key={[stack, resource, kind, namespace, name, index].join()}>
            <td className="quiet">{kind}</td>
            <td>
              {namespace && <span className="directory">{namespace}/</span>}
              <wbr />
              <strong>{name}</strong> {patch && <span className="tag">some fields, as {patch.manager}</span>}
              {clusters > 1 && <span className="line quiet">{cluster}</span>}
            </td>
            <td className="quiet">{stack === null ? apiVersion : <StackLink path={stack} />}</td>
            {stack !== null && resource !== null && (
              <td>
                <Link data-row to={address("/resource", { address: resource, stack })}>
                  <Identifier>{resource}</Identifier>
                </Link>
              </td>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Pages({ page, last }: { page: number; last: number }): ReactNode {
  const go = (to: number): void => {
    setQuery({ page: to > 1 ? String(to) : undefined });
    scrollTo(0, 0);
  };
  return (
    (last > 1 || page > 1) && (
      <nav className="panel-bottom buttons spread" aria-label="Pages of objects">
        <button type="button" disabled={page === 1} onClick={() => go(Math.min(page - 1, last))}>
          Previous
        </button>
        <span className="quiet">
          page {page} of {Math.max(1, last)}
        </span>
        <button type="button" disabled={page >= last} onClick={() => go(page + 1)}>
          Next
        </button>
      </nav>
    )
  );
}
