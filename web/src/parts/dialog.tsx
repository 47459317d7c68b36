import { type ReactNode, useEffect, useRef } from "react";

interface DialogProps {
  title: string;
  onClose(): void;
  children: ReactNode;
  /** The button that goes ahead. Focus starts on the other, so that a stray Enter does nothing. */
  confirm?: { label: string; run(): void };
}

export function Dialog({ title, onClose, children, confirm }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={title}>
      <h2>{title}</h2>
      {children}
      <form method="dialog" className="buttons">
        <button type="submit">{confirm ? "Cancel" : "Close"}</button>
        {confirm && (
          <button type="submit" className="primary" onClick={confirm.run}>
            {confirm.label}
          </button>
        )}
      </form>
    </dialog>
  );
}
