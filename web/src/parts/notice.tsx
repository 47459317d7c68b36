import type { ReactNode } from "react";
import type { StackState } from "../../../src/reconcile/status.ts";
import type { Reading } from "../data/use-read.ts";
import { StateIcon } from "./state.tsx";

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <p className="empty-title">{title}</p>
      {children}
    </div>
  );
}

interface BannerProps {
  tone: StackState;
  title: ReactNode;
  children?: ReactNode;
  action?: ReactNode;
}

export function Banner({ tone, title, children, action }: BannerProps): ReactNode {
  return (
    <div className="banner" data-state={tone} role="alert">
      <StateIcon state={tone} />
      <div className="banner-body">
        <strong>{title}</strong>
        {children}
      </div>
      {action}
    </div>
  );
}

/** Shows what was read, or that it is on its way, or why it is not. An old answer stays beside a new error. */
export function Loaded<T>({ from, children }: { from: Reading<T>; children(data: T): ReactNode }): ReactNode {
  const { data, error, retry } = from;
  const again = (
    <button type="button" onClick={retry}>
      Try again
    </button>
  );
  return (
    <>
      {error && (
        <Banner tone="failed" title={data ? "This may be out of date" : "This could not be loaded"} action={again}>
          <p>{error.message}</p>
          {error.hint && <p className="quiet">{error.hint}</p>}
        </Banner>
      )}
      {data !== undefined ? children(data) : !error && <Loading />}
    </>
  );
}

export function Loading(): ReactNode {
  return <p className="empty loading">Loading…</p>;
}
