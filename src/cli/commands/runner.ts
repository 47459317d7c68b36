import type { Declare } from "../command.ts";

export const runnerCommands: Declare = () => {};
