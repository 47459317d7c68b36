import { type ComponentProps, type MouseEvent, type ReactNode, useEffect } from "react";
import { address } from "./api.ts";
import { createStore, useStore } from "./store.ts";

/** All that a page shows is decided by its address, so that any link can be shared. */
const route = createStore(new URL(location.href));
addEventListener("popstate", () => route.set(new URL(location.href)));

export function useRoute(): URL {
  return useStore(route);
}

/** With another value for one of these, a page is about something else, and starts at its top. */
const SUBJECTS = ["path", "cause", "name"];

export function navigate(to: string, { replace = false } = {}): void {
  const before = route.get();
  history[replace ? "replaceState" : "pushState"](null, "", to);
  const after = new URL(location.href);
  route.set(after);
  const samePage =
    before.pathname === after.pathname &&
    SUBJECTS.every((name) => before.searchParams.get(name) === after.searchParams.get(name));
  if (!samePage) scrollTo(0, 0);
}

/** Changes the query in place, with no new entry in the history. */
export function setQuery(changes: Record<string, string | undefined>): void {
  const { pathname, searchParams } = route.get();
  navigate(address(pathname, { ...Object.fromEntries(searchParams), ...changes }), { replace: true });
}

export function stackAddress(path: string, query: { tab?: string; run?: string } = {}): string {
  return address("/stack", { path, ...query });
}

export function Link({ to, ...rest }: { to: string } & ComponentProps<"a">): ReactNode {
  const follow = (event: MouseEvent): void => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    navigate(to);
  };
  return <a href={to} onClick={follow} {...rest} />;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Holdfast`;
  }, [title]);
}
