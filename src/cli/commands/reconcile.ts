import type { Declare } from "../command.ts";

export const reconcileCommands: Declare = () => {};
