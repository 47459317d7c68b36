import { createContext } from "react";
import type { DaemonView } from "../../../src/server/api-types.ts";

/** What the daemon last said of itself, for parts that lie deep in a page. */
export const Daemon = createContext<DaemonView | undefined>(undefined);
