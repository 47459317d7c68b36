import { z } from "zod";

export const collapseSettings = z.strictObject({}).prefault({});
