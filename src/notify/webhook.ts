import type { Receiver } from "./receiver.ts";

export const webhook: Receiver = {
  variable: "HOLDFAST_NOTIFY_URL",
  payload: (notification) => ({ version: 1, ...notification }),
};
