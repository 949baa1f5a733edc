import * as z from "zod";
import { projectSchema } from "../compose/schema.js";

const texts = z.record(z.string(), z.string());

export const upRequest = z.object({
  project: projectSchema,
  settings: z.object({
    driver: z.enum(["docker", "local"]).optional(),
    dockerHost: z.string().optional(),
    defaultImage: z.string().optional(),
    defaultModel: z.string().optional(),
  }),
  credentials: texts,
  /** Build arguments for the default guest image. */
  guestArgs: texts,
});
export type UpRequest = z.output<typeof upRequest>;

export const invokeRequest = z.object({
  /** JSON text. */
  payload: z.string().optional(),
  mock: z.boolean().optional(),
});
export type InvokeRequest = z.output<typeof invokeRequest>;

export const shutdownRequest = z.object({ keepJobs: z.boolean().optional() });

export const stopRequest = z.object({ reason: z.string().max(1000) });

export const jobQuery = z.object({
  scheduler: z.string().optional(),
  trigger: z.string().optional(),
  run: z.string().optional(),
  status: z.string().optional(),
  limit: z.coerce.number().int().min(0).optional(),
});
export type JobQuery = z.output<typeof jobQuery>;
