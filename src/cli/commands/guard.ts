import type { Declare } from "../command.ts";

export const guardCommands: Declare = () => {};
