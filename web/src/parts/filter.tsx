import type { ReactNode } from "react";
import { setQuery, useRoute } from "../data/route.tsx";

interface FilterProps {
  name: string;
  value: string;
  amount: number;
  title?: string;
  children: ReactNode;
}

/** Sets `name` to `value` in the address, or takes it out again. It is left out while it would find nothing. */
export function Filter({ name, value, amount, title, children }: FilterProps): ReactNode {
  const pressed = useRoute().searchParams.get(name) === value;
  return (
    (amount > 0 || pressed) && (
      <button
        type="button"
        title={title}
        aria-pressed={pressed}
        onClick={() => setQuery({ [name]: pressed ? undefined : value })}
      >
        {children} <span className="amount">{amount}</span>
      </button>
    )
  );
}
