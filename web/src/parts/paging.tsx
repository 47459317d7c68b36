import type { ReactNode } from "react";
import type { Paging } from "../../../src/server/api-types.ts";
import { address } from "../data/api.ts";
import { Link, useRoute } from "../data/route.tsx";
import { TYPING_MS, useSettled } from "../data/use-search.ts";
import { Empty } from "./notice.tsx";

const PAGE_SIZE = 50;
const LULL_MS = 2000;

/**
 * The page of a list that the address asks for, and when to read it again. A search may read the whole record, so it
 * waits for a pause in the typing and in the news. News does not change an older page.
 */
export function usePaging(news: number): { paging: Paging; version: number | undefined } {
  const { searchParams } = useRoute();
  const query = useSettled(searchParams.get("q")?.trim() || undefined, TYPING_MS);
  const before = searchParams.get("before") || undefined;
  const atLastLull = useSettled(news, LULL_MS);
  return { paging: { limit: PAGE_SIZE, query, before }, version: before ? undefined : query ? atLastLull : news };
}

/** Pages are links, so that each has an address and the browser's Back leads to the newer one. */
export function Pager({ next }: { next: string | undefined }): ReactNode {
  const { pathname, searchParams } = useRoute();
  const { before, ...query } = Object.fromEntries(searchParams);
  if (!before && !next) return null;
  return (
    <nav className="pager panel-bottom" aria-label="Paging" onClickCapture={() => scrollTo(0, 0)}>
      {before && <Link to={address(pathname, query)}>Newest</Link>}
      {next && (
        <Link to={address(pathname, { ...query, before: next })} rel="next">
          Older
        </Link>
      )}
    </nav>
  );
}

/** `title` is for a list that has nothing at all. */
export function EmptyPage({ paging: { query, before }, title }: { paging: Paging; title: string }): ReactNode {
  if (query) return <Empty title={`Nothing ${before ? "older " : ""}matches “${query}”`} />;
  return <Empty title={before ? "There is nothing older" : title} />;
}
