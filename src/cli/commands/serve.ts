import type { Declare } from "../command.ts";

export const serveCommands: Declare = () => {};
