import type { Declare } from "../command.ts";

export const driftCommands: Declare = () => {};
