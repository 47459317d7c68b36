import type { Declare } from "../command.ts";

export const rulesCommands: Declare = () => {};
