import { z } from "zod";

export const serveSettings = z.strictObject({}).prefault({});
