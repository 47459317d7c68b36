import type { Declare } from "../command.ts";

export const fleetCommands: Declare = () => {};
