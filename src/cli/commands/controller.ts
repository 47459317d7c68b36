import type { Declare } from "../command.ts";

export const controllerCommands: Declare = () => {};
