import type { ReactNode } from "react";
import { toast } from "./toast.tsx";

/** Browsers offer the clipboard only over HTTPS and on loopback. */
export function Copy({ text, what }: { text: string; what: string }): ReactNode {
  const copy = (): Promise<void> =>
    navigator.clipboard.writeText(text).then(
      () => toast("Copied"),
      () => toast("The browser did not allow copying", { failed: true }),
    );
  return (
    isSecureContext && (
      <button type="button" className="plain" aria-label={`Copy ${what}`} onClick={copy}>
        Copy
      </button>
    )
  );
}

export function Command({ children: command }: { children: string }): ReactNode {
  return (
    <span className="command">
      <code>{command}</code>
      <Copy text={command} what={command} />
    </span>
  );
}
