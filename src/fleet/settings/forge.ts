import { z } from "zod";

export const forgeSettings = z.strictObject({}).prefault({});
