import { z } from "zod";

/** One string or a list of them, read as a list. */
export const strings = z.union([z.string().transform((one) => [one]), z.array(z.string())]);
