import type { ReactNode } from "react";
import { Link } from "../data/route.tsx";

interface TabsProps {
  label: string;
  tabs: { name: string; to: string; current: boolean; badge?: number; tone?: string }[];
}

/** Tabs are links, so that each has an address. */
export function Tabs({ label, tabs }: TabsProps): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ name, to, current, badge, tone }) => (
        <Link key={name} to={to} aria-current={current ? "page" : undefined}>
          {name}
          {badge ? (
            <span className="badge" data-tone={tone}>
              {badge}
            </span>
          ) : null}
        </Link>
      ))}
    </nav>
  );
}
