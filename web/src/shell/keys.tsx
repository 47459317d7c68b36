import { type ReactNode, useEffect } from "react";
import { navigate } from "../data/route.tsx";
import { createStore, useStore } from "../data/store.ts";
import { Dialog } from "../parts/dialog.tsx";

export const PAGES = [
  { name: "Fleet", to: "/", key: "f" },
  { name: "Health", to: "/health", key: "h" },
  { name: "Rollout", to: "/rollout", key: "r" },
  { name: "Deployments", to: "/deployments", key: "e" },
  { name: "Objects", to: "/objects", key: "o" },
  { name: "Graph", to: "/graph", key: "g" },
  { name: "Drift", to: "/drift", key: "d" },
  { name: "Activity", to: "/activity", key: "a" },
];

const HELP = [
  ["/", "Search"],
  ["j", "Next row"],
  ["k", "Previous row"],
  ["Enter", "Open the row"],
  ...PAGES.map(({ name, key }) => [`g ${key}`, `Go to ${name}`]),
  ["?", "Show these keys"],
];

export const helpShown = createStore(false);

/** The address of the row that last had the focus, for going on from there after coming back from its page. */
let lastRow: string | undefined;
addEventListener("focusin", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.matches("[data-row]")) lastRow = target.href;
});

/** Moves the focus among the links that pages mark with `data-row`. */
function focusRow(step: 1 | -1): void {
  const rows = [...document.querySelectorAll<HTMLAnchorElement>("a[data-row]")];
  const onScreen = rows.filter((row) => {
    const { top } = row.getBoundingClientRect();
    return top > 0 && top < innerHeight;
  });
  const from = rows.find((row) => row === document.activeElement) ?? onScreen.find(({ href }) => href === lastRow);
  const next = from ? (rows[rows.indexOf(from) + step] ?? from) : (onScreen[0] ?? rows[0]);
  next?.focus();
}

function search(): void {
  const focus = (): void => document.querySelector<HTMLInputElement>("input[type=search]")?.select();
  if (document.querySelector("input[type=search]") === null) navigate("/");
  // After React has drawn the page.
  queueMicrotask(focus);
}

/** No key changes anything: approving or syncing takes a button. */
const KEYS = new Map<string, () => void>([
  ["/", search],
  ["j", () => focusRow(1)],
  ["k", () => focusRow(-1)],
  ["?", () => helpShown.set(true)],
  ...PAGES.map(({ key, to }) => [`g ${key}`, () => navigate(to)] as const),
]);

export function Keys(): ReactNode {
  useEffect(() => {
    let going = false;
    const press = (event: KeyboardEvent): void => {
      const typing = event.target instanceof Element && event.target.closest("input, select, textarea, dialog");
      if (typing || event.metaKey || event.ctrlKey || event.altKey) return;
      const run = (going && KEYS.get(`g ${event.key}`)) || KEYS.get(event.key);
      going = !going && event.key === "g";
      if (!run) return;
      event.preventDefault();
      run();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, []);

  return (
    useStore(helpShown) && (
      <Dialog title="Keyboard" onClose={() => helpShown.set(false)}>
        <dl className="keys">
          {HELP.map(([key, meaning]) => (
            <div key={key}>
              <dt>
                <kbd>{key}</kbd>
              </dt>
              <dd>{meaning}</dd>
            </div>
          ))}
        </dl>
      </Dialog>
    )
  );
}
