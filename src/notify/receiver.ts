import type { Change } from "./news.ts";

export interface Notification {
  fleet: string;
  revision: string;
  /** The dashboard. */
  url?: string | undefined;
  changes: Change[];
}

/** One kind of receiver. */
export interface Receiver {
  /** The environment variable that holds its address, which is a secret. */
  variable: string;
  payload(notification: Notification): object;
}
