import { z } from "zod";

export const rulesSettings = z.array(z.never()).default([]);
